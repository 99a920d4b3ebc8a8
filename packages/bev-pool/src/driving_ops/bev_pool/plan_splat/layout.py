"""The shapes of a plan's tensors, and of the BEVDet ranks that they hold, on every device."""

import torch
from torch import Tensor

from .._runtime.voxel_grid import VoxelGrid, voxel_grid

# ranks_bev, ranks_depth, ranks_feat, interval_starts, interval_lengths
Ranks = tuple[Tensor, Tensor, Tensor, Tensor, Tensor]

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


def empty_ranks(point_cells: Tensor, kept: int, intervals: int) -> Ranks:
    empty = point_cells.new_empty
    return empty(kept), empty(kept), empty(kept), empty(intervals), empty(intervals)
