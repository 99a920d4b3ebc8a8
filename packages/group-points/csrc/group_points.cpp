// result[b, c, m, s] = features[b, c, indices[b, m, s]], and the gradient of that.
#include "driving_ops/entry.h"
#include "driving_ops/streaming.h"
#include "quad_table.h"
#include "row_parts.h"

namespace driving_ops {
namespace {

template <class T>
void gather_from_table(const Wide<T>* table, IndexChunk& indices, Range slots,
                       const ChannelQuad<T> to) {
  const int32_t* points = indices.data();
  while (slots.size() > 0) {
    const int64_t loaded = indices.load(to.batch, slots);
    to.write(slots.begin, loaded, table, [=](int64_t i) { return points[i]; });
    slots.begin += loaded;
  }
}

// The same with streaming stores, for slots that fill whole cache lines. Such stores are fast only
// along one row, so a chunk is first gathered into a tile and then written channel by channel.
template <class T>
void stream_from_table(const Wide<T>* table, IndexChunk& indices, Range slots,
                       const ChannelQuad<T> to) {
  alignas(64) Wide<T> scratch[kQuad * IndexChunk::kSize];
  const ChannelQuad<Wide<T>> tile(scratch, IndexChunk::kSize);
  const int32_t* points = indices.data();
  while (slots.size() > 0) {
    const int64_t loaded = indices.load(to.batch, slots);
    tile.template write<true>(0, loaded, table, [=](int64_t i) { return points[i]; });
    for (int channel = 0; channel < to.channels; ++channel) {
      T* out = to.rows[channel] + slots.begin;
      const Wide<T>* row = tile.rows[channel];
      for (int64_t i = 0; i < loaded; i += kLanes) stream(out + i, load(row + i));
    }
    slots.begin += loaded;
  }
  finish_streaming();
}

template <class T>
void gather_directly(const ChannelQuad<const T> from, int64_t stride, IndexChunk& indices,
                     Range slots, const ChannelQuad<T> to) {
  const int32_t* points = indices.data();
  while (slots.size() > 0) {
    const int64_t loaded = indices.load(to.batch, slots);
    for (int channel = 0; channel < to.channels; ++channel) {
      const T* source = from.rows[channel];
      T* out = to.rows[channel] + slots.begin;
#pragma GCC unroll 4
      for (int64_t i = 0; i < loaded; ++i) out[i] = source[points[i] * stride];
    }
    slots.begin += loaded;
  }
}

// Groups are padded by repeating one point. Adding to it slot by slot is slow, as each addition
// waits for the one before, so such a run is summed first.
DRIVING_OPS_INLINE bool all_the_same(const int32_t* points) {
  return lane_bits(load(points) != broadcast(points[0])) == 0;
}

template <class T>
void add_to_table(const ChannelQuad<const T> from, IndexChunk& indices, Range slots,
                  Wide<T>* table) {
  const int32_t* points = indices.data();
  const auto entry = [=](int64_t i) { return table + kQuad * int64_t{points[i]}; };
  while (slots.size() > 0) {
    const int64_t loaded = indices.load(from.batch, slots);
    int64_t at = 0;
    for (; at + kLanes <= loaded; at += kLanes) {
      Vec<Wide<T>> columns[kQuad];
      from.read(slots.begin + at, columns);
      if (all_the_same(points + at)) {
        const auto total = (columns[0] + columns[1]) + (columns[2] + columns[3]);
        add_quad(entry(at), {quad_of(total, 0).values + quad_of(total, 1).values});
        continue;
      }
#pragma GCC unroll 8
      for (int i = 0; i < kLanes; ++i)
        add_quad(entry(at + i), quad_of(columns[i % kQuad], i / kQuad));
    }
    for (; at < loaded; ++at) {
      for (int i = 0; i < kQuad; ++i) entry(at)[i] += widen(from.rows[i][slots.begin + at]);
    }
    slots.begin += loaded;
  }
}

// add_to_table for a single channel: `sums` has one value for each point.
template <class T>
void add_to_row(const ChannelQuad<const T> from, IndexChunk& indices, Range slots, Wide<T>* sums) {
  const int32_t* points = indices.data();
  while (slots.size() > 0) {
    const int64_t loaded = indices.load(from.batch, slots);
    const T* values = from.rows[0] + slots.begin;
    int64_t at = 0;
    for (; at + kLanes <= loaded; at += kLanes) {
      if (all_the_same(points + at)) {
        sums[points[at]] += sum(load(values + at));
        continue;
      }
      for (int i = 0; i < kLanes; ++i) sums[points[at + i]] += widen(values[at + i]);
    }
    for (; at < loaded; ++at) sums[points[at]] += widen(values[at]);
    slots.begin += loaded;
  }
}

// `features` has any strides. `result` has its dtype and dense channels, which may be a slice of a
// larger tensor's.
void group_points(const Threads& threads, Tensor features, Tensor indices, Tensor result) {
  if (result.numel() == 0) return;
  const int64_t points = features.size(2), slots = indices.size(1) * indices.size(2);
  const int64_t quads = count_quads(result), stride = features.strides[2];
  const int64_t rows = (result.size(0) - 1) * result.strides[0] / slots + result.size(1);
  const int64_t tasks = threads.parts(quads * slots, 1 << 13, 4);
  with_floats(result, [&](auto zero) {
    using T = decltype(zero);
    prefer_huge_pages(result.address, rows * slots * sizeof(T));
    const bool streaming = worth_streaming(result.address, rows, slots * sizeof(T));
    const int64_t unit = streaming ? 64 / sizeof(T) : 1;
    // A task takes one stretch of the result, which may begin and end inside a quad.
    threads.run(tasks, [&](int64_t task) {
      const Range units = even_part(quads * slots / unit, tasks, task);
      const Range mine{units.begin * unit, units.end * unit};
      IndexChunk chunk(indices, points);
      Buffer<Wide<T>> table;
      for_row_parts(mine, slots, [&](int64_t quad, Range part) {
        const ChannelQuad<const T> from(features, quad);
        const ChannelQuad<T> to(result, quad);
        // A table pays only if it has several channels and most of it is read.
        if (to.channels == 1 || 2 * part.size() < points)
          return gather_directly(from, stride, chunk, part, to);
        if (!table.data()) table = Buffer<Wide<T>>(kQuad * points);
        fill_table(from, {0, points}, stride, table.data());
        (streaming ? stream_from_table<T> : gather_from_table<T>)(table.data(), chunk, part, to);
      });
    });
  });
}

// `grad` is not empty. It has the result's dtype and dense channels, which may be a slice of a
// larger tensor's.
void group_points_backward(const Threads& threads, Tensor grad, Tensor indices, Tensor result) {
  const int64_t points = result.size(2), slots = indices.size(1) * indices.size(2);
  with_floats(result, [&](auto zero) {
    using T = decltype(zero);
    prefer_huge_pages(result.address, result.numel() * sizeof(T));
    threads.for_ranges(count_quads(result), (1 << 13) / (slots + points), [&](Range quads) {
      IndexChunk chunk(indices, points);
      const Buffer<Wide<T>> table(kQuad * points);
      for (int64_t quad = quads.begin; quad < quads.end; ++quad) {
        const ChannelQuad<const T> from(grad, quad);
        const ChannelQuad<T> to(result, quad);
        Wide<T>* sums = table.data();
        std::fill_n(sums, to.channels == 1 ? points : table.size(), 0);
        if (to.channels == 1) {
          add_to_row(from, chunk, {0, slots}, sums);
          std::transform(sums, sums + points, to.rows[0], narrow<T>);
        } else {
          add_to_table(from, chunk, {0, slots}, sums);
          to.write(0, points, sums, [](int64_t i) { return i; });
        }
      }
    });
  });
}

}  // namespace

DRIVING_OPS_ENTRY(group_points)
DRIVING_OPS_ENTRY(group_points_backward)

}  // namespace driving_ops
