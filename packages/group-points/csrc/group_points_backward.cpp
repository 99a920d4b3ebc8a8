// result[b, c, n] = the sum of grad[b, c, m, s] wherever indices[b, m, s] is n
#include "driving_ops/entry.h"
#include "quad_table.h"

namespace driving_ops {
namespace {

template <class T>
void add_to_table(const ChannelQuad<const T> from, IndexChunk& indices, Range slots,
                  Wide<T>* table) {
  while (slots.size() > 0) {
    const int64_t loaded = indices.load(from.batch, slots);
    for_vectors(loaded, [&](int64_t first, int count) __attribute__((always_inline)) {
      Vec<Wide<T>> columns[kQuad];
      from.read(slots.begin + first, count, columns);
#pragma GCC unroll 8
      for (int i = 0; i < kLanes; ++i) {
        add_quad(table + kQuad * int64_t{indices[first + i]},
                 quad_of(columns[i % kQuad], i / kQuad));
      }
    });
    slots.begin += loaded;
  }
}

// `grad` has the result's dtype and dense channels, which may be a slice of a larger tensor's.
void group_points_backward(const Threads& threads, Tensor grad, Tensor indices, Tensor result) {
  const int64_t points = result.size(2), slots = indices.size(1) * indices.size(2);
  if (result.numel() == 0 && grad.numel() == 0) return;
  with_floats(result, [&](auto zero) {
    using T = decltype(zero);
    result.result<T>();
    threads.for_ranges(count_quads(result), (1 << 13) / (slots + points), [&](Range quads) {
      IndexChunk chunk(indices, points);
      const Buffer<Wide<T>> table(table_size(points));
      for (int64_t quad = quads.begin; quad < quads.end; ++quad) {
        Wide<T>* sums = table.data();
        std::fill_n(sums, table.size(), 0);
        if (slots > 0) add_to_table<T>({grad, quad}, chunk, {0, slots}, sums);
        const ChannelQuad<T> to(result, quad);
        for_vectors(points, [&](int64_t first, int count) __attribute__((always_inline)) {
          to.write(first, count, sums, [&](int i) { return first + i; });
        });
      }
    });
  });
}

}  // namespace

DRIVING_OPS_ENTRY(group_points_backward)

}  // namespace driving_ops
