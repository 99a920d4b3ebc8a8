// A task owns a tile of output rows, whose sums stay in cache. Tap by tap, it lists the tile's
// pairs and multiplies their input rows, where they lie, by that tap's weights.
#include <optional>

#include "../table.h"
#include "driving_ops/entry.h"
#include "panels.h"

namespace driving_ops {
namespace {

// Multiply-adds that are worth a thread.
constexpr int64_t kConvGrain = 1 << 21;

// `weight` [Cout, K, Cin] in the order in which it is read: by tap, panel, input channel and lane.
template <class T>
Buffer<T> in_panels(const Threads& threads, const Tensor& weight) {
  const int64_t channels = weight.size(0), taps = weight.size(1), depth = weight.size(2);
  const int64_t width = in_whole_vectors(channels);
  const T* given = weight.strided<T>();
  const int64_t* strides = weight.strides;
  Buffer<T> packed(taps * depth * width);
  threads.for_ranges(taps, ceil_div(1 << 14, depth * width + 1), [&](Range range) {
    for (int64_t tap = range.begin; tap < range.end; ++tap) {
      for_panels<T>(channels, [&](int64_t first, int vectors) {
        const int64_t lanes = vectors * kWideLanes, used = std::min(lanes, channels - first);
        T* to = packed.data() + (tap * width + first) * depth;
        for (int64_t step = 0; step < depth; ++step, to += lanes) {
          const T* from = given + first * strides[0] + tap * strides[1] + step * strides[2];
          for (int64_t lane = 0; lane < used; ++lane) to[lane] = from[lane * strides[0]];
          std::fill(to + used, to + lanes, 0);
        }
      });
    }
  });
  return packed;
}

// What one panel of one tap adds to a tile.
template <class T>
struct PanelProduct {
  Rows<T> features;
  int64_t depth;
  const T* weights;
  T* sums;  // the panel in the tile's first row
  int64_t width, first_output;

  template <int Count, int Vectors>
  DRIVING_OPS_INLINE void add_block(const int32_t* inputs, const int32_t* outputs) const {
    const auto sums_of = [&](int row) { return sums + (outputs[row] - first_output) * width; };
    const T* rows[Count];
    WideVec<T> block[Count][Vectors];
#pragma GCC unroll 16
    for (int row = 0; row < Count; ++row) rows[row] = features[inputs[row]];
    // A tap's products are summed apart, which rounds less than one long chain would.
    for_sums(block, [](auto& sum, int, int) { sum = {}; });
    const T* panel = weights;
    int64_t step = 0;
    do {
      add_outer_product(block, panel, [&](int row) { return rows[row][step]; });
      panel += Vectors * kWideLanes;
    } while (++step < depth);
    for_sums(block, [&](auto& sum, int row, int lane) { sum += load_wide(sums_of(row) + lane); });
    for_sums(block, [&](auto& sum, int row, int lane) { store(sums_of(row) + lane, sum); });
  }

  // The last pairs take a block of half the size if they fit one. Copies of the very last fill it:
  // they load and store the same sums as that pair does.
  template <int Vectors>
  [[gnu::noinline]] void add(const Pairs& pairs) const {
    constexpr int kBlock = std::min(kMostSums<T> / Vectors, 8), kHalf = (kBlock + 1) / 2;
    int first = 0;
    for (; first + kHalf < pairs.count; first += kBlock) {
      add_block<kBlock, Vectors>(pairs.inputs + first, pairs.outputs + first);
    }
    if (first < pairs.count) add_block<kHalf, Vectors>(pairs.inputs + first, pairs.outputs + first);
  }
};

template <class T>
void copy_channels(const T* from, T* to, int64_t channels) {
  int64_t at = 0;
  for (; at + kWideLanes <= channels; at += kWideLanes) store(to + at, load_wide(from + at));
  if (const int left = channels - at) store_first(to + at, load_first_wide(from + at, left), left);
}

template <class T>
void convolve(const Threads& threads, const Tensor& features, const Tensor& weight,
              const std::optional<Tensor>& bias, const Table& table, const Tensor& result) {
  const int64_t channels = weight.size(0), depth = weight.size(2);
  const int64_t width = in_whole_vectors(channels);
  const Buffer<T> weights = in_panels<T>(threads, weight), start(width, 0);
  if (bias) std::copy_n(bias->data<T>(), channels, start.data());
  const Rows<T> rows = features.rows<T>();
  T* out = result.result<T>();

  const auto sum_tile = [&](Range tile, T* sums) {
    for (int64_t row = 0; row < tile.size(); ++row) {
      copy_channels(start.data(), sums + row * width, width);
    }
    Pairs pairs;
    for (int64_t tap = 0; tap < table.taps && depth > 0; ++tap) {
      pairs.clear();
      pairs.add(table, tap, tile);
      if (pairs.count == 0) continue;
      for (int32_t* list : {pairs.inputs, pairs.outputs}) {
        store(list + pairs.count, broadcast(list[pairs.count - 1]));
      }
      for_panels<T>(channels, [&](int64_t first, auto vectors) {
        const T* panel = weights.data() + (tap * width + first) * depth;
        const PanelProduct<T> product{rows, depth, panel, sums + first, width, tile.begin};
        product.template add<vectors()>(pairs);
      });
    }
  };
  const int64_t tiles = ceil_div(table.outputs, Pairs::kTileRows);
  const int64_t tile_work = Pairs::kTileRows * (weights.size() + 1);
  // Tiles differ in their pairs, so each is a task of its own.
  (tiles > kConvGrain / tile_work ? threads : kAlone).run(tiles, [&](int64_t index) {
    const Range tile = even_part(table.outputs, tiles, index);
    if (channels == width) return sum_tile(tile, out + tile.begin * channels);
    const Buffer<T> padded(tile.size() * width);
    sum_tile(tile, padded.data());
    for (int64_t row = 0; row < tile.size(); ++row) {
      copy_channels(&padded[row * width], out + (tile.begin + row) * channels, channels);
    }
  });
}

void sparse_conv(const Threads& threads, Tensor features, Tensor weight, std::optional<Tensor> bias,
                 Tensor table, Tensor result) {
  if (result.numel() == 0) return;
  with_dtype<float, double>(features, [&](auto zero) {
    convolve<decltype(zero)>(threads, features, weight, bias, Table(table, features.size(0)),
                             result);
  });
}

}  // namespace

DRIVING_OPS_ENTRY(sparse_conv)

}  // namespace driving_ops
