"""The conversions on CUDA and the NPU."""

from typing import Any

import torch
from torch import Tensor

from .._runtime.voxel_grid import voxel_grid
from ..arguments import dense_xyz, is_zyx, layout_cells
from ..launch import launch_items


def dynamic_voxelize(points: Tensor, *grid: Any) -> Tensor:
    return locate(points.new_empty((points.shape[0], 3), dtype=torch.int32), points, *grid)


def point_to_voxel(points: Tensor, *grid: Any) -> Tensor:
    return locate(points.new_empty(points.shape[0], dtype=torch.int64), points, *grid)


def locate(
    result: Tensor, points: Tensor, sizes: list[float], ranges: list[float], layout: str
) -> Tensor:
    """Fills `result` with the points' coordinates if it is `[N, 3]`, and otherwise their keys."""
    from . import kernels

    points = dense_xyz(points)
    launch_items(
        kernels.locate_kernel,
        points.shape[0],
        result,
        points,
        points.stride(0),
        *voxel_grid(sizes, ranges).arguments(),
        ZYX=is_zyx(layout),
        KEYS=result.ndim == 1,
    )
    return result


def voxel_to_point(voxels: Tensor, *grid: Any) -> Tensor:
    from . import kernels

    count = voxels.shape[0]
    coors = voxels.new_empty((count, 3), dtype=torch.int32)
    launch_items(kernels.decode_kernel, count, coors, voxels.contiguous(), *layout_cells(*grid))
    return coors
