"""Neighbour searches on the NPU and CUDA."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from torch import Tensor

from .._runtime.accelerator.device import device_limits
from .._runtime.accelerator.launch import launch
from .._runtime.accelerator.rows import point_planes
from .tiling import tile_search

if TYPE_CHECKING:
    from .function import Knn


def knn(call: Knn) -> Tensor:
    from . import kernels

    result = call.allocate()
    return search(kernels.shortlist_kernel, result, call.k, call.xyz, call.center_xyz, BALL=False)


def search(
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
        point_planes(xyz),
        point_planes(center_xyz),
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
