// The forward pass that bev_pool_v2, bev_pool_v3 and splat share.
#pragma once

#include "interval_sums.h"
#include "wide_rows.h"

namespace driving_ops {

template <class Index>
void pool_intervals(const Threads& threads, const Tensor& depth, const Tensor& feat,
                    const Ranks<Index>& ranks, Intervals intervals, const Tensor& map) {
  const CellMap sizes(map, kWideLanes);
  const Intervals sorted = sorted_by_cell(threads, std::move(intervals), sizes.cells);
  with_floats(map, [&](auto zero) {
    using T = decltype(zero);
    const WideRows<Wide<T>> rows(threads, feat.data<T>(), ranks.feat_rows, sizes.channels,
                                 sizes.row_size);
    sum_intervals<T, Index>(threads, {sorted, ranks, depth.data<T>(), rows.data(), sizes.row_size},
                            map);
  });
}

}  // namespace driving_ops
