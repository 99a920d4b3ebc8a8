// What grouping and its gradient share. Both take four channels at a time and keep them side by
// side for each point, so that one index moves four values.
#pragma once

#include <algorithm>
#include <cstdint>

#include "driving_ops/tensor.h"
#include "driving_ops/threads.h"
#include "driving_ops/vec_lanes.h"

namespace driving_ops {

// Up to four channels of one batch entry of a [B, C, ...] tensor.
template <class T>
struct ChannelQuad {
  int64_t batch;
  int channels;
  T* rows[kQuad];  // past `channels`, the last one again

  // Quads are numbered through the batch.
  ChannelQuad(const Tensor& tensor, int64_t quad) {
    const int64_t quads = ceil_div(tensor.size(1), kQuad), first = quad % quads * kQuad;
    batch = quad / quads;
    channels = std::min<int64_t>(kQuad, tensor.size(1) - first);
    for (int i = 0; i < kQuad; ++i) {
      rows[i] = static_cast<T*>(tensor.address) + batch * tensor.strides[0] +
                (first + std::min(i, channels - 1)) * tensor.strides[1];
    }
  }

  // Reads `count` <= kLanes columns; vector i holds columns i and i + 4. The rest are zero.
  template <class W>
  DRIVING_OPS_INLINE void read(int64_t column, int count, Vec<W> (&columns)[kQuad]) const {
#pragma GCC unroll 4
    for (int i = 0; i < kQuad; ++i) columns[i] = load_first(rows[i] + column, count);
    transpose_quads(columns);
  }

  // The reverse of `read`, for the columns of `table` that column_at(0 .. kLanes - 1) name.
  template <class W, class ColumnAt>
  DRIVING_OPS_INLINE void write(int64_t column, int count, const W* table,
                                ColumnAt column_at) const {
    Vec<W> columns[kQuad];
#pragma GCC unroll 4
    for (int i = 0; i < kQuad; ++i) {
      columns[i] = load_quads(table + kQuad * int64_t{column_at(i)},
                              table + kQuad * int64_t{column_at(i + kQuad)});
    }
    transpose_quads(columns);
#pragma GCC unroll 4
    for (int i = 0; i < kQuad; ++i) store_first(rows[i] + column, columns[i], count);
  }
};

inline int64_t count_quads(const Tensor& tensor) {
  return tensor.size(0) * ceil_div(tensor.size(1), kQuad);
}

// Room for every point's quad, in whole vectors of points.
inline int64_t table_size(int64_t points) { return ceil_div(points, kLanes) * kLanes * kQuad; }

// Calls body(first, count) for runs of kLanes that cover [0, size), and for the shorter last one.
template <class Body>
DRIVING_OPS_INLINE void for_vectors(int64_t size, const Body& body) {
  int64_t first = 0;
  for (; first + kLanes <= size; first += kLanes) body(first, kLanes);
  if (first < size) body(first, static_cast<int>(size - first));
}

// Reads a contiguous [B, M, S] index tensor as checked int32 values, a cached chunk at a time.
class IndexChunk {
 public:
  static constexpr int64_t kSize = 512;

  IndexChunk(const Tensor& indices, int64_t points) : indices_(indices), points_(points) {}

  // Loads the first of a batch entry's `slots` and returns how many. Zeros pad the last vector.
  [[gnu::noinline]] int64_t load(int64_t batch, Range slots) {
    const int64_t count = std::min(kSize, slots.size());
    const int64_t first = batch * indices_.size(1) * indices_.size(2) + slots.begin;
    with_indices(indices_, [&](auto zero) {
      using Index = decltype(zero);
      using Bits = std::make_unsigned_t<Index>;
      const Index* from = indices_.data<Index>() + first;
      const Bits last = points_ - 1;
      Bits signs = 0;
      for (int64_t i = 0; i < count; ++i) {
        const Bits index = from[i];
        signs |= index | (last - index);
        values_[i] = index;
      }
      if (static_cast<Index>(signs) >= 0) return;
      const auto outside = [&](Index index) { return !in_range(index, points_); };
      const Index* culprit = std::find_if(from, from + count - 1, outside);
      fail(Fault::index, "indices must lie in [0, %" PRId64 "), got %" PRId64 " in batch %" PRId64,
           points_, int64_t{*culprit}, batch);
    });
    store(values_ + count, Vec<int32_t>{});
    return count;
  }

  int32_t operator[](int64_t slot) const { return values_[slot]; }

 private:
  const Tensor& indices_;
  int64_t points_;
  alignas(64) int32_t values_[kSize + kLanes];
};

}  // namespace driving_ops
