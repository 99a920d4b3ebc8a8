"""Sampling on the NPU and CUDA."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from .._runtime.accelerator.device import device_limits
from .._runtime.accelerator.launch import launch
from .._runtime.accelerator.rows import point_planes
from .tiling import tile_sampling

if TYPE_CHECKING:
    from .function import FurthestPointSample


def furthest_point_sample(call: FurthestPointSample) -> Tensor:
    from . import kernels

    batches, points, _ = call.points_xyz.shape
    picks, num_points = call.allocate().zero_(), call.num_points
    count = min(num_points, points)
    if batches == 0 or count <= 1:
        return picks
    limits = device_limits(picks.device)
    tiling = tile_sampling(batches, points, limits)
    clouds = point_planes(call.points_xyz)
    # A non-finite point starts as if already picked.
    nearest = torch.where(clouds.isfinite().all(1), torch.inf, torch.zeros_like(clouds[:, 0]))
    tensors = picks, clouds, nearest.contiguous()
    if tiling.variant != "stepping":
        kernel = (
            kernels.resident_kernel if tiling.variant == "resident" else kernels.sweeping_kernel
        )
        launch(
            kernel, tiling.split, *tensors, points, count, num_points,
            LANES=tiling.lanes, num_warps=tiling.warps,
        )  # fmt: skip
        return picks

    # Zeros make point 0 the first pick.
    previous, following = (
        (clouds.new_zeros(tiling.split.tasks), picks.new_zeros(tiling.split.tasks))
        for _ in range(2)
    )
    for step in range(count):
        launch(
            kernels.stepping_kernel, tiling.split, *tensors, *previous, *following,
            points, num_points, step, tiling.parts, tiling.points_per_part,
            LANES=tiling.lanes, PARTS=1 << limits.cores.bit_length(),
        )  # fmt: skip
        previous, following = following, previous
    return picks
