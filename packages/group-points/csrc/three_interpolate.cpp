// result[b, c, n] = the sum over k of weight[b, n, k] * features[b, c, indices[b, n, k]], and the
// gradients of that. A point is a column of `features`, and a target one of the result.
#include <algorithm>

#include "driving_ops/entry.h"
#include "quad_table.h"
#include "row_parts.h"

namespace driving_ops {
namespace {

// The most targets, in whole vectors, whose indices fit in an IndexChunk.
constexpr int64_t kChunkTargets = IndexChunk::kSize / 3 / kLanes * kLanes;

// Cuts `targets` into chunks and calls body(chunk, points), with three points for each target.
template <class Body>
DRIVING_OPS_INLINE void for_target_chunks(IndexChunk& indices, int64_t batch, Range targets,
                                          Body body) {
  for (int64_t first = targets.begin; first < targets.end; first += kChunkTargets) {
    const Range chunk{first, std::min(first + kChunkTargets, targets.end)};
    indices.load(batch, {3 * chunk.begin, 3 * chunk.end});
    body(chunk, indices.data());
  }
}

// A table's entries, each as one vector.
template <class W>
Quad<W>* entries_of(W* table) {
  return reinterpret_cast<Quad<W>*>(table);
}

// `features` has any strides.
void three_interpolate(const Threads& threads, Tensor features, Tensor indices, Tensor weight,
                       Tensor result) {
  if (result.numel() == 0) return;
  const int64_t points = features.size(2), targets = result.size(2);
  with_floats(result, [&](auto zero) {
    using T = decltype(zero);
    using W = Wide<T>;
    result.result<T>();
    threads.for_ranges(count_quads(result) * targets, 1 << 12, [&](Range mine) {
      IndexChunk index_chunk(indices, points);
      const Buffer<W> table(kQuad * points);
      alignas(64) W tile[kQuad * kChunkTargets];
      for_row_parts(mine, targets, [&](int64_t quad, Range part) {
        const ChannelQuad<T> to(result, quad);
        fill_table(ChannelQuad<const T>(features, quad), {0, points}, features.strides[2],
                   table.data());
        const Quad<W>* entries = entries_of(table.data());
        const W* weights = weight.data<W>() + to.batch * 3 * targets;
        for_target_chunks(index_chunk, to.batch, part, [&](Range chunk, const int32_t* point) {
          const W* w = weights + 3 * chunk.begin;
          for (int64_t i = 0; i < chunk.size(); ++i, point += 3, w += 3) {
            entries_of(tile)[i].values = w[0] * entries[point[0]].values +
                                         w[1] * entries[point[1]].values +
                                         w[2] * entries[point[2]].values;
          }
          to.write(chunk.begin, chunk.size(), tile, [](int64_t i) { return i; });
        });
      });
    });
  });
}

// The gradient of the features. `grad` has any strides. A point's sum follows the order of
// `indices`.
void three_interpolate_backward(const Threads& threads, Tensor grad, Tensor indices, Tensor weight,
                                Tensor result) {
  const int64_t points = result.size(2), targets = grad.size(2);
  if (count_quads(result) == 0 || points + targets == 0) return;
  with_floats(result, [&](auto zero) {
    using T = decltype(zero);
    using W = Wide<T>;
    result.result<T>();
    threads.for_ranges(count_quads(result), (1 << 12) / (targets + points), [&](Range quads) {
      IndexChunk index_chunk(indices, points);
      const Buffer<W> table(kQuad * points);
      Quad<W>* sums = entries_of(table.data());
      alignas(64) W tile[kQuad * kChunkTargets];
      for (int64_t quad = quads.begin; quad < quads.end; ++quad) {
        const ChannelQuad<T> to(result, quad);
        const W* weights = weight.data<W>() + to.batch * 3 * targets;
        std::fill_n(table.data(), table.size(), 0);
        for_target_chunks(
            index_chunk, to.batch, {0, targets}, [&](Range chunk, const int32_t* point) {
              fill_table(ChannelQuad<const T>(grad, quad), chunk, grad.strides[2], tile);
              const W* w = weights + 3 * chunk.begin;
              for (int64_t i = 0; i < chunk.size(); ++i, point += 3, w += 3) {
                const Quad<W> incoming = entries_of(tile)[i];
                for (int k = 0; k < 3; ++k) sums[point[k]].values += w[k] * incoming.values;
              }
            });
        to.write(0, points, table.data(), [](int64_t i) { return i; });
      }
    });
  });
}

// The gradient of the weights: for each index, the product of a column of `grad` with one of
// `features`. Both have any strides.
void three_interpolate_weight_backward(const Threads& threads, Tensor grad, Tensor features,
                                       Tensor indices, Tensor result) {
  if (result.numel() == 0) return;
  const int64_t points = features.size(2), targets = grad.size(2);
  const int64_t quads = ceil_div(grad.size(1), kQuad);
  with_floats(grad, [&](auto zero) {
    using T = decltype(zero);
    using W = Wide<T>;
    W* out = result.result<W>();
    const auto fill_part = [&](int64_t batch, Range part) {
      IndexChunk index_chunk(indices, points);
      const Buffer<W> table(kQuad * points), partial_sums(kQuad * 3 * part.size(), 0);
      const Quad<W>* entries = entries_of(table.data());
      alignas(64) W tile[kQuad * kChunkTargets];
      for (int64_t quad = batch * quads; quad < (batch + 1) * quads; ++quad) {
        const ChannelQuad<const T> from(features, quad), incoming(grad, quad);
        fill_table(from, {0, points}, features.strides[2], table.data());
        Quad<W>* sums = entries_of(partial_sums.data());
        for_target_chunks(index_chunk, batch, part, [&](Range chunk, const int32_t* point) {
          fill_table(incoming, chunk, grad.strides[2], tile);
          for (int64_t i = 0; i < chunk.size(); ++i) {
            for (int k = 0; k < 3; ++k, ++sums, ++point) {
              const Quad<W> products{entries_of(tile)[i].values * entries[*point].values};
              if (from.channels == kQuad) {
                sums->values += products.values;
              } else {
                for (int c = 0; c < from.channels; ++c) sums->values[c] += products.values[c];
              }
            }
          }
        });
      }
      for (int64_t slot = 0; slot < 3 * part.size(); ++slot) {
        const W* sums = &partial_sums[kQuad * slot];
        out[3 * (batch * targets + part.begin) + slot] = (sums[0] + sums[1]) + (sums[2] + sums[3]);
      }
    };
    // Each task copies all the points of its cloud, so tasks share a cloud only if it has more
    // targets than points.
    const int64_t grain = std::max(std::min(points, targets), (1 << 12) / (quads + 1));
    threads.for_ranges(grad.size(0) * targets, grain,
                       [&](Range mine) { for_row_parts(mine, targets, fill_part); });
  });
}

}  // namespace

DRIVING_OPS_ENTRY(three_interpolate)
DRIVING_OPS_ENTRY(three_interpolate_backward)
DRIVING_OPS_ENTRY(three_interpolate_weight_backward)

}  // namespace driving_ops
