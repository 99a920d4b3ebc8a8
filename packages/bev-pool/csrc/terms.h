// The arithmetic of weighted pooling, on rows of float or double that are padded to whole vectors.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "driving_ops/cell_map.h"
#include "driving_ops/vec_memory.h"

namespace driving_ops {

template <class W>
struct Term {
  const W* row;
  W weight;
};

// The rows of `feat` as working rows. They are copied only if they need widening or padding, which
// pays because each is read once for every depth bin.
template <class W>
class FeatureRows {
 public:
  template <class T>
  FeatureRows(const Threads& threads, const CellMap& map, const T* feat, int64_t rows) {
    if constexpr (std::is_same_v<T, W>) {
      data_ = feat;
      if (map.channels == map.row_size) return;
    }
    copy_ = Buffer<W>(rows * map.row_size);
    data_ = copy_.data();
    threads.for_ranges(rows, (1 << 16) / map.row_size, [=, to = copy_.data()](Range range) {
      for (int64_t row = range.begin; row < range.end; ++row) {
        for (int64_t c = 0; c < map.channels; c += kLanes) {
          const int count = std::min<int64_t>(kLanes, map.channels - c);
          store(to + row * map.row_size + c, load_first(feat + row * map.channels + c, count));
        }
      }
    });
  }
  const W* data() const { return data_; }

 private:
  const W* data_;
  Buffer<W> copy_;
};

// Adds weighted rows to a row of sums, in order, holding as many channels as fit in registers.
template <class W>
class TermAdder {
 public:
  explicit TermAdder(int64_t row_size)
      : passes_(ceil_div(row_size / kLanes, kMostVectors)),
        width_(row_size / kLanes / passes_),
        wider_passes_(row_size / kLanes % passes_) {}

  void operator()(const Term<W>* terms, int64_t count, W* sums) const {
    for (int64_t pass = 0, channel = 0; pass < passes_; ++pass) {
      const int width = width_ + (pass < wider_passes_);
      pass_of(width, std::make_integer_sequence<int, kMostVectors>{})(terms, count, channel, sums);
      channel += width * kLanes;
    }
  }

 private:
  static constexpr int kMostVectors = 12 / Vec<W>::kParts;
  using Pass = void (*)(const Term<W>*, int64_t, int64_t, W*);

  template <int kVectors>
  static void add_vectors(const Term<W>* terms, int64_t count, int64_t channel, W* sums) {
    Vec<W> totals[kVectors];
#pragma GCC unroll 12
    for (int v = 0; v < kVectors; ++v) totals[v] = load(sums + channel + v * kLanes);
    for (int64_t i = 0; i < count; ++i) {
      const Vec<W> weight = broadcast(terms[i].weight);
      const W* row = terms[i].row + channel;
#pragma GCC unroll 12
      for (int v = 0; v < kVectors; ++v) totals[v] += weight * load(row + v * kLanes);
    }
#pragma GCC unroll 12
    for (int v = 0; v < kVectors; ++v) store(sums + channel + v * kLanes, totals[v]);
  }

  template <int... kIndex>
  static Pass pass_of(int width, std::integer_sequence<int, kIndex...>) {
    static constexpr Pass kPasses[] = {add_vectors<kIndex + 1>...};
    return kPasses[width - 1];
  }

  int64_t passes_, width_, wider_passes_;
};

// dots[i] = terms[i].row . other. `dots` has room for `count` rounded up to whole vectors.
template <class W>
[[gnu::noinline]] void dot_terms(const Term<W>* terms, int64_t count, const W* other,
                                 int64_t row_size, W* dots) {
  for (int64_t first = 0; first < count; first += kLanes) {
    const W* rows[kLanes];
    Vec<W> partial[kLanes];
    for (int i = 0; i < kLanes; ++i) {
      rows[i] = terms[std::min(first + i, count - 1)].row;
      partial[i] = load(other) * load(rows[i]);
    }
    for (int64_t c = kLanes; c < row_size; c += kLanes) {
      const Vec<W> values = load(other + c);
      for (int i = 0; i < kLanes; ++i) partial[i] += values * load(rows[i] + c);
    }
    transpose(partial);
    store(dots + first, ((partial[0] + partial[1]) + (partial[2] + partial[3])) +
                            ((partial[4] + partial[5]) + (partial[6] + partial[7])));
  }
}

}  // namespace driving_ops
