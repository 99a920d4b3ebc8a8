"""The conversions in plain PyTorch."""

from collections.abc import Sequence

import torch
from torch import Tensor


def grid_size(voxel_sizes: Sequence[float], coor_ranges: Sequence[float]) -> tuple[int, ...]:
    low, high = _float32(coor_ranges).view(2, 3)
    return tuple(int(ratio + 0.5) for ratio in ((high - low) / _float32(voxel_sizes)).tolist())


def dynamic_voxelize(
    points: Tensor, voxel_sizes: Sequence[float], coor_ranges: Sequence[float], layout: str = "XYZ"
) -> Tensor:
    offsets = points.detach()[:, :3].float() - _float32(coor_ranges[:3])
    cells = torch.floor(offsets / _float32(voxel_sizes))
    inside = (cells >= 0) & (cells < _float32(grid_size(voxel_sizes, coor_ranges)))
    coors = cells.masked_fill(~inside.all(1, keepdim=True), -1).int()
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


def _float32(values: Sequence[float]) -> Tensor:
    return torch.tensor(values, dtype=torch.float32)
