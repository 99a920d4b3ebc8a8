// The forward pass of bev_pool_v2, bev_pool_v3 and splat.
#include "driving_ops/cell_map.h"
#include "driving_ops/entry.h"
#include "intervals.h"
#include "terms.h"

namespace driving_ops {
namespace {

template <class W>
[[gnu::noinline]] void add_intervals(const TileItem* items, int64_t count, const Span* spans,
                                     const Ranks& ranks, const W* depth, const W* feat,
                                     int64_t row_size, W* sums) {
  const TermAdder<W, false> adder(row_size);
  for_pieces(
      ranks, count, [=](int64_t i) { return spans[items[i].item]; },
      [&](int64_t i, const int32_t* points, const int32_t* rows, int64_t length) {
        adder.add({feat, rows, depth, points, length}, sums + items[i].row * row_size);
      });
}

void pool_intervals(const Threads& threads, const Tensor& depth, const Tensor& feat,
                    const Ranks& ranks, const Intervals& intervals, const Tensor& map) {
  const CellMap sizes(map);
  with_floats(map, [&](auto zero) {
    using T = decltype(zero);
    const WideRows<Wide<T>> weights(threads, depth.data<T>(), ranks.depth_values, 1, 1);
    const WideRows<Wide<T>> rows(threads, feat.data<T>(), ranks.feat_rows, sizes.channels,
                                 sizes.row_size);
    // Small tiles leave the cache to the feature rows.
    sum_tiles(threads, sizes, map.result<T>(), intervals.cells.data(), intervals.size(),
              intervals.total_length, 48 << 10,
              [&](const TileItem* items, int64_t count, Wide<T>* sums) {
                add_intervals(items, count, intervals.spans.data(), ranks, weights.data(),
                              rows.data(), sizes.row_size, sums);
              });
  });
}

// Whether the cell falls at over a sixteenth of the ranks, by a sample. It only chooses between
// two ways to the same bits.
bool is_shuffled(Indices ranks_bev) {
  const int64_t step = ranks_bev.size() / 512 + 1;
  int64_t votes = 0;
  for (int64_t at = 1; at < ranks_bev.size(); at += step) {
    votes += ranks_bev[at] < ranks_bev[at - 1] ? 15 : -1;
  }
  return votes > 0;
}

// Sorting shuffled points once costs less than fetching each one's ranks on its own.
void pool_shuffled(const Threads& threads, const Tensor& depth, const Tensor& feat,
                   const Ranks& ranks, Indices ranks_bev, const Tensor& map) {
  const int64_t count = ranks_bev.size(), cells = CellMap(map).cells;
  const Buffer<int32_t> offsets(cells + 1), points(count), rows(count);
  group_by_key(
      threads, count, cells, offsets.data(),
      [=](int64_t at) { return in_range(ranks_bev[at], cells) ? ranks_bev[at] : -1; },
      [&](int32_t position, int64_t at) {
        points[position] = ranks.point(at), rows[position] = ranks.row(at);
      });
  pool_intervals(
      threads, depth, feat, ranks_into(depth, feat, {points.data(), count}, {rows.data(), count}),
      intervals_of_offsets(threads, nullptr, {offsets.data(), cells + 1}, count, cells), map);
}

void pool_ranks(const Threads& threads, Tensor depth, Tensor feat, Tensor ranks_depth,
                Tensor ranks_feat, Tensor ranks_bev, std::optional<Tensor> starts,
                std::optional<Tensor> lengths, Tensor map) {
  if (map.numel() == 0) return;
  const Ranks ranks = ranks_into(depth, feat, Indices(ranks_depth), Indices(ranks_feat));
  const Indices bev(ranks_bev);
  const int64_t cells = CellMap(map).cells;
  if (!starts && bev.size() > cells && is_shuffled(bev)) {
    return pool_shuffled(threads, depth, feat, ranks, bev, map);
  }
  pool_intervals(threads, depth, feat, ranks,
                 intervals_of_ranks(threads, bev, starts, lengths, cells), map);
}

void splat(const Threads& threads, Tensor depth, Tensor feat, Tensor ranks_depth, Tensor ranks_feat,
           Tensor interval_cells, Tensor interval_offsets, Tensor map) {
  if (map.numel() == 0) return;
  const Intervals intervals =
      intervals_of_offsets(threads, interval_cells.data<int32_t>(), Indices(interval_offsets),
                           ranks_depth.numel(), CellMap(map).cells);
  pool_intervals(threads, depth, feat,
                 ranks_into(depth, feat, Indices(ranks_depth), Indices(ranks_feat)), intervals,
                 map);
}

}  // namespace

DRIVING_OPS_ENTRY(pool_ranks)
DRIVING_OPS_ENTRY(splat)

}  // namespace driving_ops
