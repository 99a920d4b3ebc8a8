"""The shapes of a plan's tensors, and the BEVDet ranks that they hold, on every device."""

import torch
from torch import Tensor

from .._runtime.voxel_grid import VoxelGrid, voxel_grid

TRUNCATES = {"floor": False, "trunc": True}


def plan_grid(voxel_size: list[float], point_cloud_range: list[float]) -> VoxelGrid:
    return voxel_grid(voxel_size, point_cloud_range, ("voxel_size", "point_cloud_range"))


def empty_cells(points: Tensor, grid: VoxelGrid) -> tuple[Tensor, Tensor]:
    """`point_cells`, and an empty `[0, Z, Y, X]`: a shape is how a traced op can return sizes."""
    point_cells = points.new_empty(size=points.shape[:-1], dtype=torch.int32)
    return point_cells, point_cells.new_empty(0, *grid.cells[::-1])


def empty_tables(point_cells: Tensor, cell_count: int) -> tuple[Tensor, ...]:
    points = point_cells.numel()
    intervals = torch.sym_min(points, cell_count)
    empty = point_cells.new_empty
    return empty(points), empty(points), empty(intervals), empty(intervals + 1)


def unpadded_ranks(
    point_cells: Tensor,
    ranks_depth: Tensor,
    ranks_feat: Tensor,
    interval_cells: Tensor,
    interval_offsets: Tensor,
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    """Only slices and copies, for which torch's own kernels are the right ones."""
    lengths = interval_offsets.diff()
    intervals, kept = int(lengths.count_nonzero()), int(interval_offsets[-1])
    if not 0 <= kept <= len(ranks_depth):
        raise IndexError(f"interval_offsets must end in [0, {len(ranks_depth)}], got {kept}")
    points = ranks_depth[:kept].clamp(0, len(ranks_depth) - 1)
    return (
        point_cells.flatten().index_select(0, points),
        points,
        ranks_feat[:kept].clone(),
        interval_offsets[:intervals].clone(),
        lengths[:intervals],
    )
