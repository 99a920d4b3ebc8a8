// The gradients of the weight and the bias, which are sums over all rows.
//
// The rows are cut into parts by their number alone, and the parts' sums are added in order. The
// bits are then the same at any thread count.
#include "../table.h"
#include "driving_ops/entry.h"
#include "panels.h"

namespace driving_ops {
namespace {

constexpr int64_t kLeastPartRows = 2048;
// Each part has a whole gradient of its own, so there are no more than many threads need.
constexpr int64_t kMostTasks = 128;
// Pairs that are summed in registers at a time. Their rows stay in the first-level cache.
constexpr int kBatchPairs = 64;

int64_t count_parts(int64_t rows, int64_t tasks_per_part) {
  return std::clamp<int64_t>(rows / kLeastPartRows, 1, ceil_div(kMostTasks, tasks_per_part));
}

// What a batch of one tap's pairs adds to one panel of that tap's sums, [Cin, width].
template <class T>
struct PanelGradient {
  const T* const* features;
  const T* const* grads;
  int pairs;
  int64_t first_channel, width;
  T* sums;

  template <int Count, int Vectors>
  DRIVING_OPS_INLINE void add_block(int64_t first) const {
    WideVec<T> block[Count][Vectors];
    for_sums(block, [](auto& sum, int, int) { sum = {}; });
    int pair = 0;
    do {
      const T* factors = features[pair] + first;
      add_outer_product(block, grads[pair] + first_channel, [&](int row) { return factors[row]; });
    } while (++pair < pairs);
    for_sums(block, [&](auto& sum, int row, int lane) {
      T* total = sums + (first + row) * width + first_channel + lane;
      store(total, load_wide(total) + sum);
    });
  }

  // Covers the input channels from `first` on, in ever smaller blocks.
  template <int Vectors, int Count = kMostSums<T> * 2 / 3 / Vectors>
  [[gnu::noinline]] void add(int64_t depth, int64_t first = 0) const {
    for (; first + Count <= depth; first += Count) add_block<Count, Vectors>(first);
    if constexpr (Count > 1) {
      if (first < depth) add<Vectors, (Count > 4 ? 4 : 1)>(depth, first);
    }
  }
};

// Sums the pairs of one tap among `outputs`. `grad` has rows of whole vectors.
template <class T>
void sum_tap(Rows<T> features, int64_t depth, Rows<T> grad, int64_t width, const Table& table,
             int64_t tap, Range outputs, T* sums) {
  std::fill_n(sums, depth * width, 0);
  Pairs pairs;
  const T *feature_rows[kBatchPairs], *grad_rows[kBatchPairs];
  for (int64_t first = outputs.begin; first < outputs.end; first += Pairs::kTileRows) {
    const int64_t end = std::min(first + Pairs::kTileRows, outputs.end);
    pairs.add(table, tap, {first, end});
    if (pairs.count < Pairs::kTileRows && end < outputs.end) continue;
    const int64_t batches = ceil_div(pairs.count, kBatchPairs);
    for (int64_t index = 0; index < batches; ++index) {
      const Range batch = even_part(pairs.count, batches, index);
      const int count = batch.size();
      for (int pair = 0; pair < count; ++pair) {
        feature_rows[pair] = features[pairs.inputs[batch.begin + pair]];
        grad_rows[pair] = grad[pairs.outputs[batch.begin + pair]];
      }
      for_panels<T>(width, [&](int64_t channel, auto vectors) {
        const PanelGradient<T> panel{feature_rows, grad_rows, count, channel, width, sums};
        panel.template add<vectors()>(depth);
      });
    }
    pairs.clear();
  }
}

// Adds the later parts' `size` values to the first part's.
template <class T>
void add_parts(T* first, int64_t size, int64_t parts, int64_t part_stride) {
  for (int64_t part = 1; part < parts; ++part) {
    const T* later = first + part * part_stride;
    for (int64_t at = 0; at < size; ++at) first[at] += later[at];
  }
}

template <class T>
void weight_gradient(const Threads& threads, const Tensor& features, const Tensor& grad,
                     const Table& table, const Tensor& result) {
  const int64_t channels = grad.size(1), depth = features.size(1), taps = table.taps;
  const int64_t width = in_whole_vectors(channels), tap_size = depth * width;
  Rows<T> grad_rows = grad.rows<T>();
  Buffer<T> padded;
  if (channels != width) {
    padded = Buffer<T>(table.outputs * width, 0);
    for (int64_t row = 0; row < table.outputs; ++row) {
      std::copy_n(grad_rows[row], channels, &padded[row * width]);
    }
    grad_rows = {padded.data(), width};
  }

  const int64_t parts = count_parts(table.outputs, taps);
  const auto sums = Buffer<T>::on_huge_pages(parts * taps * tap_size);
  const Rows<T> feature_rows = features.rows<T>();
  threads.run(parts * taps, [&](int64_t task) {
    const Range outputs = even_part(table.outputs, parts, task / taps);
    sum_tap(feature_rows, depth, grad_rows, width, table, task % taps, outputs,
            &sums[task * tap_size]);
  });
  T* out = result.result<T>();
  threads.for_ranges(taps, ceil_div(1 << 14, parts * tap_size), [&](Range range) {
    for (int64_t tap = range.begin; tap < range.end; ++tap) {
      T* total = &sums[tap * tap_size];
      add_parts(total, tap_size, parts, taps * tap_size);
      for (int64_t channel = 0; channel < channels; ++channel) {
        T* to = out + (channel * taps + tap) * depth;
        for (int64_t step = 0; step < depth; ++step) to[step] = total[step * width + channel];
      }
    }
  });
}

void sparse_conv_weight_grad(const Threads& threads, Tensor features, Tensor grad, Tensor table,
                             Tensor result) {
  if (result.numel() == 0) return;
  with_dtype<float, double>(features, [&](auto zero) {
    weight_gradient<decltype(zero)>(threads, features, grad, Table(table, features.size(0)),
                                    result);
  });
}

void sparse_conv_bias_grad(const Threads& threads, Tensor grad, Tensor result) {
  const int64_t channels = grad.size(1), parts = count_parts(grad.size(0), 1);
  if (channels == 0) return;
  with_dtype<float, double>(grad, [&](auto zero) {
    using T = decltype(zero);
    const Rows<T> rows = grad.rows<T>();
    // Whole cache lines, so that no two threads write to one.
    const int64_t stride = ceil_div(channels, 16) * 16;
    const Buffer<T> sums(parts * stride, 0);
    threads.run(parts, [&, channels](int64_t part) {
      const Range range = even_part(grad.size(0), parts, part);
      T* total = &sums[part * stride];
      for (int64_t row = range.begin; row < range.end; ++row) {
        for (int64_t channel = 0; channel < channels; ++channel)
          total[channel] += rows[row][channel];
      }
    });
    add_parts(sums.data(), channels, parts, stride);
    std::copy_n(sums.data(), channels, result.result<T>());
  });
}

}  // namespace

DRIVING_OPS_ENTRY(sparse_conv_weight_grad)
DRIVING_OPS_ENTRY(sparse_conv_bias_grad)

}  // namespace driving_ops
