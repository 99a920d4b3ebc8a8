"""The conversions on CPU; see csrc/cells.cpp."""

from typing import Any

import torch
from torch import Tensor

from .._runtime import native
from ..arguments import dense_xyz, native_grid


def dynamic_voxelize(points: Tensor, *grid: Any) -> Tensor:
    coors = points.new_empty(points.shape[0], 3, dtype=torch.int32)
    native.call("dynamic_voxelize", dense_xyz(points), native_grid(*grid), coors)
    return coors


def point_to_voxel(points: Tensor, *grid: Any) -> Tensor:
    keys = points.new_empty(points.shape[0], dtype=torch.int64)
    native.call("point_to_voxel", dense_xyz(points), native_grid(*grid), keys)
    return keys


def voxel_to_point(voxels: Tensor, *grid: Any) -> Tensor:
    coors = voxels.new_empty(voxels.shape[0], 3, dtype=torch.int32)
    native.call("voxel_to_point", voxels.contiguous(), native_grid(*grid), coors)
    return coors
