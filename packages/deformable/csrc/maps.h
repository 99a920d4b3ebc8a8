// A batch of maps `[B, S, C]`: reading it from any thread, and sharing out the sums of its
// gradient.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>

#include "bilinear.h"
#include "driving_ops/tensor.h"

namespace driving_ops {

template <class T>
class Maps {
 public:
  explicit Maps(const Tensor& maps)
      : pixels_(maps.size(1)), channels_(maps.size(2)), data_(maps.data<T>()) {}

  PixelRows of(int64_t sample) const {
    return {data_ + sample * pixels_ * channels_, pixels_, channels_ * int64_t{sizeof(T)},
            zeros_.data()};
  }

 private:
  int64_t pixels_, channels_;
  const T* data_;
  Buffer<T> zeros_{channels_, T{}};
};

// Zeroes `sums`, and then calls body(sample, channels, rows) for parts that cover it. Each element
// belongs to one part, so no two threads add to the same. `work` counts all the multiply-adds.
template <class Real, class Body>
void for_owned_channels(const Threads& threads, const Tensor& sums, int64_t work,
                        const Body& body) {
  const int64_t samples = sums.size(0), pixels = sums.size(1), channels = sums.size(2);
  if (sums.numel() == 0) return;
  Real* data = sums.result<Real>();
  threads.for_ranges(sums.numel(), kSamplingGrain,
                     [&](Range range) { std::fill_n(data + range.begin, range.size(), 0); });

  // Wide parts read the points in longer runs, so a sample is cut only to keep threads busy.
  constexpr int64_t kLine = 64 / sizeof(Real);
  const int64_t lines = ceil_div(channels, kLine), workers = threads.parts(work, kSamplingGrain);
  const int64_t parts = std::min(workers / std::gcd(workers, samples), lines);
  (workers > 1 ? threads : kAlone).run(samples * parts, [&](int64_t task) {
    const int64_t sample = task / parts;
    const Range own = even_part(lines, parts, task % parts);
    const Buffer<Real> discarded(channels, 0);
    body(sample, Range{own.begin * kLine, std::min(own.end * kLine, channels)},
         PixelRows{data + sample * pixels * channels, pixels, channels * int64_t{sizeof(Real)},
                   discarded.data()});
  });
}

// The groups of `size` channels that `channels` touches.
inline Range groups_in(Range channels, int64_t size) {
  return {channels.begin / size, ceil_div(channels.end, size)};
}

inline Range part_in_group(Range channels, int64_t group, int64_t size) {
  return {std::max(channels.begin, group * size), std::min(channels.end, (group + 1) * size)};
}

}  // namespace driving_ops
