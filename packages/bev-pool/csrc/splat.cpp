// splat: depth-weighted feature rows summed into the cells of a plan.
#include "driving_ops/entry.h"
#include "weighted_pool/backward.h"
#include "weighted_pool/forward.h"
#include "weighted_pool/ray_gradients.h"

namespace driving_ops {
namespace {

void splat(const Threads& threads, Tensor depth, Tensor feat, Tensor ranks_depth, Tensor ranks_feat,
           Tensor interval_cells, Tensor interval_offsets, Tensor map) {
  if (map.numel() == 0) return;
  pool_intervals(threads, depth, feat, ranks_into<int32_t>(depth, feat, ranks_depth, ranks_feat),
                 intervals_of_offsets(interval_cells.numel(), interval_cells.data<int32_t>(),
                                      interval_offsets.data<int32_t>(), ranks_depth.numel()),
                 map);
}

void splat_backward(const Threads& threads, Operands operands, Tensor point_cells) {
  const int32_t* cells = point_cells.data<int32_t>();
  const int64_t cell_count = CellMap(operands.grad).cells;
  threads.for_ranges(point_cells.numel(), 1 << 16, [=](Range range) {
    uint32_t highest = 0;  // of cell + 1: unsigned, so that a cell below -1 counts as too high
    for (int64_t i = range.begin; i < range.end; ++i) highest = std::max(highest, cells[i] + 1u);
    if (highest <= cell_count) return;
    fail(Fault::index, "point_cells must be in [-1, %" PRId64 "), got %d", cell_count,
         static_cast<int32_t>(highest - 1));
  });
  operands.prepare(threads, cells, point_cells.numel(), [&](const auto& pass) {
    ray_gradients(threads, pass, FrustumShape(operands.depth), cells);
  });
}

}  // namespace

DRIVING_OPS_ENTRY(splat)
DRIVING_OPS_ENTRY(splat_backward)

}  // namespace driving_ops
