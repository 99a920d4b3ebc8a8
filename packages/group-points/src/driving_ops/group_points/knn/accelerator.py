"""Neighbour searches on the NPU and CUDA."""

from typing import Any

import torch
from torch import Tensor

from .._runtime.accelerator.device import device_limits
from .._runtime.accelerator.launch import launch
from ..clouds import planes
from .tiling import tile_search


def ball_query(
    min_radius: float, max_radius: float, sample_num: int, xyz: Tensor, center_xyz: Tensor
) -> Tensor:
    from . import kernels

    result = xyz.new_empty((*center_xyz.shape[:2], sample_num), dtype=torch.int32)
    arguments = result, sample_num, xyz, center_xyz, min_radius, max_radius
    if device_limits(xyz.device).kind == "cuda":
        return _search(kernels.ball_kernel, *arguments)
    return _search(kernels.shortlist_kernel, *arguments, BALL=True)


def knn(k: int, xyz: Tensor, center_xyz: Tensor) -> Tensor:
    from . import kernels

    result = xyz.new_empty((center_xyz.shape[0], k, center_xyz.shape[1]), dtype=torch.int32)
    return _search(kernels.shortlist_kernel, result, k, xyz, center_xyz, BALL=False)


def _search(
    kernel: Any,
    result: Tensor,
    count: int,
    xyz: Tensor,
    center_xyz: Tensor,
    min_radius: float = 0.0,
    max_radius: float = 0.0,
    **variant: Any,
) -> Tensor:
    if xyz.numel() == 0:
        return result.zero_()
    batches, centres, _ = center_xyz.shape
    tiling = tile_search(batches, centres, device_limits(xyz.device))
    launch(
        kernel,
        tiling.split,
        result,
        planes(xyz),
        planes(center_xyz),
        min_radius,
        max_radius,
        xyz.shape[1],
        centres,
        count,
        tiling.centre_tiles,
        CENTRES=tiling.tile_centres,
        POINTS=tiling.tile_points,
        SLOTS=tiling.tile_slots,
        **variant,
    )
    return result
