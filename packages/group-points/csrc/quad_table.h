// What grouping, interpolation and their gradients share. They take four channels (a quad) at a
// time and copy them into a table in which a point's four values are adjacent, so that one index
// moves all four.
#pragma once

#include <algorithm>
#include <cstdint>

#include "driving_ops/tensor.h"
#include "driving_ops/threads.h"
#include "driving_ops/vec_lanes.h"

namespace driving_ops {

constexpr uintptr_t kAheadBytes = 512;

// Up to four channels of one batch entry of a [B, C, ...] tensor.
template <class T>
struct ChannelQuad {
  int64_t batch;
  int channels;
  T* rows[kQuad];  // rows past `channels` repeat the last one

  // Quads are numbered across all batch entries.
  ChannelQuad(const Tensor& tensor, int64_t quad) {
    const int64_t quads = ceil_div(tensor.size(1), kQuad), first = quad % quads * kQuad;
    batch = quad / quads;
    channels = std::min<int64_t>(kQuad, tensor.size(1) - first);
    for (int i = 0; i < kQuad; ++i) {
      rows[i] = static_cast<T*>(tensor.address) + batch * tensor.strides[0] +
                (first + std::min(i, channels - 1)) * tensor.strides[1];
    }
  }

  // Four scratch rows, one after another.
  ChannelQuad(T* first, int64_t length)
      : batch(0),
        channels(kQuad),
        rows{first, first + length, first + 2 * length, first + 3 * length} {}

  // Reads kLanes columns; vector i holds columns i and i + 4.
  template <class W>
  DRIVING_OPS_INLINE void read(int64_t column, Vec<W> (&columns)[kQuad]) const {
#pragma GCC unroll 4
    for (int i = 0; i < kQuad; ++i) {
      prefetch_past(rows[i] + column, kAheadBytes);
      columns[i] = load(rows[i] + column);
    }
    transpose_quads(columns);
  }

  // Writes `count` columns from `column` on: the i-th is point_at(i) of `table`. Rows that are
  // not kCached are prefetched.
  template <bool kCached = false, class W, class PointAt>
  DRIVING_OPS_INLINE void write(int64_t column, int64_t count, const W* table,
                                PointAt point_at) const {
    const auto entry = [&](int64_t i) { return table + kQuad * int64_t{point_at(i)}; };
    int64_t at = 0;
    for (; at + kLanes <= count; at += kLanes) {
      Vec<W> columns[kQuad];
#pragma GCC unroll 4
      for (int i = 0; i < kQuad; ++i) columns[i] = load_quads(entry(at + i), entry(at + i + kQuad));
      transpose_quads(columns);
#pragma GCC unroll 4
      for (int i = 0; i < kQuad; ++i) {
        if constexpr (!kCached) prefetch_past(rows[i] + column + at, kAheadBytes);
        store(rows[i] + column + at, columns[i]);
      }
    }
    for (; at < count; ++at) {
      for (int i = 0; i < channels; ++i) rows[i][column + at] = narrow<T>(entry(at)[i]);
    }
  }
};

// Copies `points` of a quad, which lie `stride` apart, to the start of a table.
template <class T>
void fill_table(const ChannelQuad<const T> from, Range points, int64_t stride, Wide<T>* table) {
  int64_t point = 0;
  for (; stride == 1 && point + kLanes <= points.size(); point += kLanes) {
    Vec<Wide<T>> columns[kQuad];
    from.read(points.begin + point, columns);
#pragma GCC unroll 8
    for (int i = 0; i < kLanes; ++i) {
      store_quad(table + kQuad * (point + i), quad_of(columns[i % kQuad], i / kQuad));
    }
  }
  for (; point < points.size(); ++point) {
    for (int i = 0; i < kQuad; ++i)
      table[kQuad * point + i] = widen(from.rows[i][(points.begin + point) * stride]);
  }
}

inline int64_t count_quads(const Tensor& tensor) {
  return tensor.size(0) * ceil_div(tensor.size(1), kQuad);
}

// Reads a contiguous [B, M, S] index tensor as checked int32 values, in chunks that stay in the
// cache. A slot is one of a batch entry's M * S indices.
class IndexChunk {
 public:
  static constexpr int64_t kSize = 256;

  IndexChunk(const Tensor& indices, int64_t points)
      : points_(points), slots_(indices.size(1) * indices.size(2)) {
    if (indices.kind == Kind::i64) {
      wide_ = indices.data<int64_t>();
    } else {
      narrow_ = indices.data<int32_t>();
    }
  }

  // Loads as many of `slots` as fit, from the first on, and returns how many.
  [[gnu::noinline]] int64_t load(int64_t batch, Range slots) {
    const int64_t first = batch * slots_ + slots.begin, count = std::min(kSize, slots.size());
    wide_ ? copy(wide_ + first, count, batch) : copy(narrow_ + first, count, batch);
    return count;
  }

  const int32_t* data() const { return values_; }

 private:
  template <class Index>
  void copy(const Index* __restrict from, int64_t count, int64_t batch) {
    using Bits = std::make_unsigned_t<Index>;
    const Bits last = points_ - 1;
    Bits signs = 0;  // its top bit gets set by an index below 0 or above `last`
    for (int64_t i = 0; i < count; ++i) {
      signs |= from[i] | (last - from[i]);
      values_[i] = from[i];
    }
    for (size_t at = 0; at < kSize * sizeof(Index); at += 64)
      prefetch_past(from, 2 * kSize * sizeof(Index) + at);
    if (static_cast<Index>(signs) >= 0) return;
    while (--count > 0 && in_range(*from, points_)) ++from;
    fail(Fault::index, "indices must lie in [0, %" PRId64 "), got %" PRId64 " in batch %" PRId64,
         points_, int64_t{*from}, batch);
  }

  const int32_t* narrow_ = nullptr;
  const int64_t* wide_ = nullptr;
  int64_t points_, slots_;
  alignas(64) int32_t values_[kSize];
};

}  // namespace driving_ops
