"""Sampling on the NPU and CUDA, from coordinates or from a matrix of distances."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from .._runtime.accelerator.device import device_limits
from .._runtime.accelerator.launch import launch
from .._runtime.accelerator.rows import point_planes
from .tiling import MOST_PARTS, tile_sampling

if TYPE_CHECKING:
    from .function import FurthestPointSample, SampleWithDist


def furthest_point_sample(call: FurthestPointSample) -> Tensor:
    # Once every point is picked, all distances are 0 and point 0 wins.
    count = min(call.num_points, call.points_xyz.shape[1])
    return _sample(call.allocate(), count, point_planes(call.points_xyz), None)


def furthest_point_sample_with_dist(call: SampleWithDist) -> Tensor:
    matrices = call.points_dist.contiguous()
    count = call.num_points if matrices.shape[1] else 0
    return _sample(call.allocate(), count, matrices, matrices.diagonal(0, 1, 2).contiguous())


def _sample(picks: Tensor, count: int, clouds: Tensor, diagonals: Tensor | None) -> Tensor:
    """Makes the first `count` picks, and the rest 0."""
    from . import kernels

    if count < picks.shape[1]:
        picks.zero_()
    if count == 0:
        return picks
    batches, lines, points = clouds.shape
    limits = device_limits(picks.device)
    tiling = tile_sampling(batches, points, limits)
    arguments = picks, clouds, diagonals, picks.shape[1], lines, points
    constants = {"LANES": tiling.lanes, "NPU": limits.kind == "npu"}
    if tiling.variant == "resident":
        launch(
            kernels.resident_kernel, tiling.split, *arguments, count,
            num_warps=tiling.warps, **constants,
        )  # fmt: skip
        return picks

    nearest = None if tiling.kept else picks.new_empty(batches, points, dtype=torch.float32)
    if tiling.variant != "stepping":
        launch(
            kernels.sweeping_kernel, tiling.split, *arguments, nearest, count,
            KEPT=tiling.kept, num_warps=tiling.warps, **constants,
        )  # fmt: skip
        return picks

    # Each part's furthest distance and point. Zeros make point 0 the first pick.
    tasks = tiling.split.tasks
    previous, following = (
        (picks.new_zeros(tasks, dtype=torch.float32), picks.new_zeros(tasks)) for _ in range(2)
    )
    for step in range(count):
        launch(
            kernels.stepping_kernel, tiling.split, *arguments, nearest, *previous, *following,
            step, tiling.parts, tiling.points_per_part, PARTS=MOST_PARTS, LANES=tiling.lanes,
        )  # fmt: skip
        previous, following = following, previous
    return picks
