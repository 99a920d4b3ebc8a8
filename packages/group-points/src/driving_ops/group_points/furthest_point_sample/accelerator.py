"""Sampling on the NPU and CUDA, from coordinates or from a matrix of distances."""

from typing import Any

import torch
from torch import Tensor

from .._runtime.accelerator.device import device_limits
from .._runtime.accelerator.lanes import tile_lanes
from .._runtime.accelerator.launch import launch
from .._runtime.accelerator.rows import point_planes
from .._runtime.origins import recentred
from . import curve_kernels, function, kernels, pruning_kernels
from .function import FurthestPointSample, SampleWithDist
from .tiling import MOST_PARTS, PruningTiling, SamplingTiling, tile_pruning, tile_sampling


@function.sample_op.on_accelerator
def furthest_point_sample(call: FurthestPointSample) -> Tensor:
    picks, (batches, points, _) = call.allocate(), call.points_xyz.shape
    if picks.numel() == 0 or points == 0:
        return picks.zero_()
    (xyz,), count = recentred(call.points_xyz), _picks_to_make(call.num_points, points)
    if pruning := tile_pruning(batches, points, device_limits(picks.device)):
        _sample_pruned(picks, count, xyz.contiguous(), pruning)
    else:
        _sample(picks, count, point_planes(xyz), diagonals=None)
    return _repeat_last(picks, count)


@function.sample_with_dist_op.on_accelerator
def furthest_point_sample_with_dist(call: SampleWithDist) -> Tensor:
    picks, points = call.allocate(), call.points_dist.shape[1]
    if picks.numel() == 0 or points == 0:
        return picks.zero_()
    matrices, count = call.points_dist.contiguous(), _picks_to_make(call.num_points, points)
    # The kernel pads these with NaN, which the compiler for a 950 cannot do in bfloat16.
    diagonals = matrices.diagonal(0, 1, 2).float().contiguous()
    _sample(picks, count, matrices, diagonals)
    return _repeat_last(picks, count)


def _picks_to_make(wanted: int, points: int) -> int:
    """A point picked again lowers no distance, so it is every later pick too.

    That happens within `points + 1` picks, whatever the distances are.
    """
    return min(wanted, points + 1)


def _repeat_last(picks: Tensor, made: int) -> Tensor:
    if made < picks.shape[1]:
        picks[:, made:] = picks[:, made - 1 : made].clone()
    return picks


def _sample_pruned(picks: Tensor, count: int, xyz: Tensor, tiling: PruningTiling) -> None:
    batches, points, _ = xyz.shape
    places = xyz.new_empty(batches, points, dtype=torch.int64)
    curve = tile_lanes(batches, points, device_limits(xyz.device))
    launch(
        curve_kernels.curve_kernel,
        curve.split,
        places=places,
        xyz=xyz,
        points=points,
        tiles=curve.tiles_per_run,
        LANES=curve.lanes,
    )
    launch(
        pruning_kernels.pruning_kernel,
        tiling.split,
        picks=picks,
        xyz=xyz,
        order=places.sort(stable=True).indices,
        tiled=xyz.new_empty(batches, tiling.tiles, pruning_kernels.FIELDS.value, tiling.lanes),
        picks_stride=picks.shape[1],
        points=points,
        count=count,
        LANES=tiling.lanes,
        TILES=tiling.most_tiles,
        num_warps=tiling.warps,
    )


def _sample(picks: Tensor, count: int, clouds: Tensor, diagonals: Tensor | None) -> None:
    """`clouds` is planes of coordinates, or matrices of distances that have these `diagonals`."""
    batches, lines, points = clouds.shape
    limits = device_limits(picks.device)
    tiling = tile_sampling(batches, points, limits)
    arguments: dict[str, Any] = {
        "picks": picks,
        "clouds": clouds,
        "diagonals": diagonals,
        "picks_stride": picks.shape[1],
        "lines": lines,
        "points": points,
        "LANES": tiling.lanes,
    }
    if tiling.variant in ("sweeping", "stepping"):
        arguments["nearest"] = picks.new_empty(batches, points, dtype=torch.float32)
    if tiling.variant == "stepping":
        _sample_in_steps(picks, count, tiling, arguments)
        return
    arguments.update(count=count, NPU=limits.kind == "npu", num_warps=tiling.warps)
    if tiling.variant == "resident":
        launch(kernels.resident_kernel, tiling.split, **arguments)
    else:
        arguments.setdefault("nearest", None)
        launch(kernels.sweeping_kernel, tiling.split, KEPT=tiling.kept, **arguments)


def _sample_in_steps(
    picks: Tensor, count: int, tiling: SamplingTiling, arguments: dict[str, Any]
) -> None:
    # Each part's furthest point and its distance: a launch reads one set and writes the other.
    tasks = tiling.split.tasks
    distances, next_distances = (picks.new_empty(tasks, dtype=torch.float32) for _ in range(2))
    indices, next_indices = (picks.new_empty(tasks) for _ in range(2))
    for step in range(-1, count):
        launch(
            kernels.stepping_kernel,
            tiling.split,
            **arguments,
            distances=distances,
            indices=indices,
            next_distances=next_distances,
            next_indices=next_indices,
            step=step,
            parts=tiling.parts,
            points_per_part=tiling.points_per_part,
            PARTS=MOST_PARTS,
        )
        distances, next_distances = next_distances, distances
        indices, next_indices = next_indices, indices
