// Conversions between points, cell coordinates and cell keys.
#include "driving_ops/entry.h"
#include "locate.h"

namespace driving_ops {
namespace {

void dynamic_voxelize(const Threads& threads, Tensor points, OrderedGrid grid, Tensor coors) {
  int32_t* rows = coors.result<int32_t>();
  threads.for_ranges(points.size(0), kPointGrain, [&](Range range) {
    for_blocks(range, [&](int64_t first, int count) {
      CellBlock block;
      block.locate_range(grid, points, first, count);
      block.write_coordinates(count, rows + 3 * first);
    });
  });
}

void point_to_voxel(const Threads& threads, Tensor points, OrderedGrid grid, Tensor keys) {
  write_keys(threads, grid, points, {0, points.size(0)}, keys.result<int64_t>());
}

void voxel_to_point(const Threads& threads, Tensor voxels, OrderedGrid grid, Tensor coors) {
  int32_t* rows = coors.result<int32_t>();
  with_indices(voxels, [&](auto zero) {
    const auto* keys = voxels.data<decltype(zero)>();
    threads.for_ranges(voxels.size(0), kPointGrain, [&](Range range) {
      const uint64_t middle = grid.cells(1), last = grid.cells(2), volume = grid.volume();
      for (int64_t at = range.begin; at < range.end; ++at) {
        const uint64_t key = int64_t{keys[at]}, line = key / last;
        const int32_t outside = key < volume ? 0 : -1;
        rows[3 * at] = line / middle | outside;
        rows[3 * at + 1] = line % middle | outside;
        rows[3 * at + 2] = key % last | outside;
      }
    });
  });
}

}  // namespace

DRIVING_OPS_ENTRY(dynamic_voxelize)
DRIVING_OPS_ENTRY(point_to_voxel)
DRIVING_OPS_ENTRY(voxel_to_point)

}  // namespace driving_ops
