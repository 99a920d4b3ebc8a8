"""Sampling on the NPU and CUDA, from coordinates or from a matrix of distances."""

import torch
from torch import Tensor

from .._runtime.accelerator.device import device_limits
from .._runtime.accelerator.lanes import tile_lanes
from .._runtime.accelerator.launch import launch
from .._runtime.accelerator.rows import point_planes
from . import curve_kernels, function, kernels, pruning_kernels
from .function import FurthestPointSample, SampleWithDist
from .tiling import MOST_PARTS, PruningTiling, tile_pruning, tile_sampling


@function.sample_op.on_accelerator
def furthest_point_sample(call: FurthestPointSample) -> Tensor:
    picks, (batches, points, _) = call.allocate(), call.points_xyz.shape
    # Once every point is picked, all distances are 0 and point 0 wins.
    count = min(call.num_points, points)
    if count < call.num_points:
        picks.zero_()
    if count and (pruning := tile_pruning(batches, points, device_limits(picks.device))):
        _sample_pruned(picks, count, call.points_xyz.float().contiguous(), pruning)
    elif count:
        _sample(picks, count, point_planes(call.points_xyz), None)
    return picks


@function.sample_with_dist_op.on_accelerator
def furthest_point_sample_with_dist(call: SampleWithDist) -> Tensor:
    picks, matrices = call.allocate(), call.points_dist.contiguous()
    if picks.numel() == 0 or matrices.shape[1] == 0:
        return picks.zero_()
    # The kernel pads these with NaN, which the compiler for a 950 cannot do in bfloat16.
    diagonals = matrices.diagonal(0, 1, 2).float().contiguous()
    _sample(picks, call.num_points, matrices, diagonals)
    return picks


def _sample_pruned(picks: Tensor, count: int, xyz: Tensor, tiling: PruningTiling) -> None:
    batches, points, _ = xyz.shape
    places = xyz.new_empty(batches, points, dtype=torch.int64)
    curve = tile_lanes(batches, points, device_limits(xyz.device))
    launch(
        curve_kernels.curve_kernel, curve.split, places, xyz, points, curve.tiles_per_run,
        LANES=curve.lanes,
    )  # fmt: skip
    order = places.sort(stable=True).indices
    tiled = xyz.new_empty(batches, tiling.tiles, pruning_kernels.FIELDS.value, tiling.lanes)
    launch(
        pruning_kernels.pruning_kernel, tiling.split, picks, xyz, order, tiled, picks.shape[1],
        points, count, LANES=tiling.lanes, TILES=tiling.most_tiles, num_warps=tiling.warps,
    )  # fmt: skip


def _sample(picks: Tensor, count: int, clouds: Tensor, diagonals: Tensor | None) -> None:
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
        return

    nearest = None if tiling.kept else picks.new_empty(batches, points, dtype=torch.float32)
    if tiling.variant != "stepping":
        launch(
            kernels.sweeping_kernel, tiling.split, *arguments, nearest, count,
            KEPT=tiling.kept, num_warps=tiling.warps, **constants,
        )  # fmt: skip
        return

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
