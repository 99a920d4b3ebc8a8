"""The conversions in plain PyTorch."""

from collections.abc import Sequence

import torch
from torch import Tensor

from .._runtime.grid_reference import cell_counts, point_cells


def grid_size(voxel_sizes: Sequence[float], coor_ranges: Sequence[float]) -> tuple[int, ...]:
    return tuple(cell_counts(voxel_sizes, coor_ranges).tolist())


def dynamic_voxelize(
    points: Tensor, voxel_sizes: Sequence[float], coor_ranges: Sequence[float], layout: str = "XYZ"
) -> Tensor:
    coors = point_cells(points[:, :3], voxel_sizes, coor_ranges).int()
    return coors.flip(1) if layout == "ZYX" else coors


def point_to_voxel(
    points: Tensor, voxel_sizes: Sequence[float], coor_ranges: Sequence[float], layout: str = "XYZ"
) -> Tensor:
    a, b, c = dynamic_voxelize(points, voxel_sizes, coor_ranges, layout).long().unbind(1)
    _, middle, last = _shape(voxel_sizes, coor_ranges, layout)
    return ((a * middle + b) * last + c).clamp(min=-1)


def voxel_to_point(
    voxels: Tensor, voxel_sizes: Sequence[float], coor_ranges: Sequence[float], layout: str = "XYZ"
) -> Tensor:
    first, middle, last = _shape(voxel_sizes, coor_ranges, layout)
    keys = voxels.long()[:, None]
    cells = torch.cat([keys // (middle * last), keys // last % middle, keys % last], 1)
    return cells.masked_fill((keys < 0) | (keys >= first * middle * last), -1).int()


def _shape(sizes: Sequence[float], ranges: Sequence[float], layout: str) -> tuple[int, ...]:
    return grid_size(sizes, ranges)[:: -1 if layout == "ZYX" else 1]
