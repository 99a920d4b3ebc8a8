"""The ops behind the conversions. Their results are integers, so none has a gradient."""

from typing import Any

import torch
from torch import Tensor

from .._runtime.operator import Operator
from ..arguments import check_keys, check_points, layout_cells
from . import accelerator, cpu

_GRID = "float[] voxel_sizes, float[] coor_ranges, str layout"


def _check_points(points: Tensor, *grid: Any) -> None:
    check_points("points", points)
    layout_cells(*grid)


def _check_keys(voxels: Tensor, *grid: Any) -> None:
    check_keys(voxels)
    layout_cells(*grid)


def _fake_coors(items: Tensor, *_: object) -> Tensor:
    return items.new_empty((items.shape[0], 3), dtype=torch.int32)


def _fake_keys(points: Tensor, *_: object) -> Tensor:
    return points.new_empty((points.shape[0],), dtype=torch.int64)


dynamic_voxelize = Operator(
    f"dynamic_voxelize(Tensor points, {_GRID}) -> Tensor",
    check=_check_points,
    fake=_fake_coors,
    cpu=cpu.dynamic_voxelize,
    accelerator=accelerator.dynamic_voxelize,
    integer_results=True,
)
point_to_voxel = Operator(
    f"point_to_voxel(Tensor points, {_GRID}) -> Tensor",
    check=_check_points,
    fake=_fake_keys,
    cpu=cpu.point_to_voxel,
    accelerator=accelerator.point_to_voxel,
    integer_results=True,
)
voxel_to_point = Operator(
    f"voxel_to_point(Tensor voxels, {_GRID}) -> Tensor",
    check=_check_keys,
    fake=_fake_coors,
    cpu=cpu.voxel_to_point,
    accelerator=accelerator.voxel_to_point,
    integer_results=True,
)
