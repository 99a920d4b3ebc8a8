// The forward pass of bev_pool_v2, bev_pool_v3 and splat.
#include <numeric>

#include "driving_ops/entry.h"
#include "driving_ops/grouping.h"
#include "weighted_pool/interval_sums.h"
#include "weighted_pool/wide_rows.h"

namespace driving_ops {
namespace {

template <class Index>
void pool_intervals(const Threads& threads, const Tensor& depth, const Tensor& feat,
                    const Ranks<Index>& ranks, Intervals intervals, const Tensor& map) {
  const CellMap sizes(map);
  const Intervals sorted = sorted_by_cell(threads, std::move(intervals), sizes.cells);
  with_floats(map, [&](auto zero) {
    using T = decltype(zero);
    const WideRows<Wide<T>> rows(threads, feat.data<T>(), ranks.feat_rows, sizes.channels,
                                 sizes.row_size);
    sum_intervals<T, Index>(threads, {sorted, ranks, depth.data<T>(), rows.data(), sizes.row_size},
                            map);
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
template <class Index>
void pool_shuffled(const Threads& threads, const Tensor& depth, const Tensor& feat,
                   const Ranks<Index>& ranks, Indices ranks_bev, const Tensor& map) {
  const int64_t count = ranks_bev.size(), cells = CellMap(map).cells;
  const Buffer<int32_t> offsets(cells + 1), points(count), rows(count), every_cell(cells);
  std::iota(every_cell.data(), every_cell.data() + cells, 0);
  group_by_key(
      threads, count, cells, offsets.data(),
      [=](int64_t at) { return in_range(ranks_bev[at], cells) ? ranks_bev[at] : -1; },
      [&](int32_t position, int64_t at) {
        points[position] = ranks.point(at), rows[position] = ranks.row(at);
      });
  pool_intervals<int32_t>(threads, depth, feat,
                          {points.data(), rows.data(), count, ranks.depth_values, ranks.feat_rows},
                          intervals_of_offsets(cells, every_cell.data(), offsets.data(), count),
                          map);
}

void pool_ranks(const Threads& threads, Tensor depth, Tensor feat, Tensor ranks_depth,
                Tensor ranks_feat, Tensor ranks_bev, std::optional<Tensor> starts,
                std::optional<Tensor> lengths, Tensor map) {
  if (map.numel() == 0) return;
  const Indices bev(ranks_bev);
  const int64_t cells = CellMap(map).cells;
  with_indices(ranks_depth, [&](auto zero) {
    const auto ranks = ranks_into<decltype(zero)>(depth, feat, ranks_depth, ranks_feat);
    if (!starts && bev.size() > cells && is_shuffled(bev)) {
      return pool_shuffled(threads, depth, feat, ranks, bev, map);
    }
    pool_intervals(threads, depth, feat, ranks,
                   intervals_of_ranks(threads, bev, starts, lengths, cells), map);
  });
}

void splat(const Threads& threads, Tensor depth, Tensor feat, Tensor ranks_depth, Tensor ranks_feat,
           Tensor interval_cells, Tensor interval_offsets, Tensor map) {
  if (map.numel() == 0) return;
  pool_intervals(threads, depth, feat, ranks_into<int32_t>(depth, feat, ranks_depth, ranks_feat),
                 intervals_of_offsets(interval_cells.numel(), interval_cells.data<int32_t>(),
                                      interval_offsets.data<int32_t>(), ranks_depth.numel()),
                 map);
}

}  // namespace

DRIVING_OPS_ENTRY(pool_ranks)
DRIVING_OPS_ENTRY(splat)

}  // namespace driving_ops
