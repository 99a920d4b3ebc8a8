"""The conversions on CUDA and the NPU."""

from __future__ import annotations

from typing import TYPE_CHECKING

from torch import Tensor

from .._runtime.accelerator.lanes import launch_lanes
from .._runtime.voxel_grid import voxel_grid
from ..arguments import OnGrid, dense_xyz, is_zyx

if TYPE_CHECKING:
    from .function import Locate, VoxelToPoint


def locate_points(call: Locate) -> Tensor:
    return locate(call.allocate(), call.points, call)


def locate(result: Tensor, points: Tensor, grid: OnGrid) -> Tensor:
    """Fills `result` with the points' coordinates if it is `[N, 3]`, and otherwise their keys."""
    from . import kernels

    points = dense_xyz(points)
    launch_lanes(
        kernels.locate_kernel,
        points.shape[0],
        result,
        points,
        points.stride(0),
        *voxel_grid(grid.voxel_sizes, grid.coor_ranges).arguments(),
        ZYX=is_zyx(grid.layout),
        KEYS=result.ndim == 1,
    )
    return result


def voxel_to_point(call: VoxelToPoint) -> Tensor:
    from . import kernels

    coors, keys = call.allocate(), call.voxels.contiguous()
    launch_lanes(kernels.decode_kernel, len(keys), coors, keys, *call.cells())
    return coors
