"""Prepares points and a grid for a kernel that calls `axis_cell`, which computes in float32."""

import math
from typing import Any

import torch
from torch import Tensor

from ..voxel_grid import VoxelGrid

_NO_END = dict.fromkeys(("end_x", "end_y", "end_z"), math.inf)


def grid_inputs(points: Tensor, grid: VoxelGrid) -> tuple[Tensor, dict[str, Any]]:
    """`points` `[..., F]` measured from the grid's origin, and the kernel's grid arguments."""
    if points.dtype == torch.float64:
        # Rounding could move a point onto the grid's end, so that test is made here instead.
        axes = [points[..., axis] - grid.origin[axis] for axis in range(3)]
        kept = [torch.where(axes[axis] < grid.end[axis], axes[axis], math.nan) for axis in range(3)]
        return torch.stack(kept, -1).float(), grid.kernel_arguments | _NO_END
    if any(grid.origin):
        axes = [points[..., axis].float() - grid.origin[axis] for axis in range(3)]
        points = torch.stack(axes, -1)
    return points, grid.kernel_arguments
