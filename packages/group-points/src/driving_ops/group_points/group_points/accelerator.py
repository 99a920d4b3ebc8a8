"""Grouping on the NPU and CUDA. Both directions move a point's channels as one contiguous row.

A slot is one place in a group, filled by one index. Backward sorts the slots by point, so that each
point's sum has a fixed order, and leaves the sums to the shared `segment_sum`.
"""

import math

import torch
from torch import Tensor

from .._runtime.accelerator.device import device_limits
from .._runtime.accelerator.launch import launch
from .._runtime.accelerator.rows import empty_rows, gatherable, to_channels_last
from .._runtime.accelerator.segments import segment_sum
from .._runtime.accelerator.sorting import SortedKeys, kernel_index, sort_into_groups
from . import function, kernels, stacked
from .function import Group, GroupAfter, GroupBackward
from .stacked import StackedGroup, StackedGroupBackward
from .tiling import tile_grouping, tile_keys


@function.group_op.on_accelerator
def group_points(call: Group) -> Tensor:
    return group_into(call.allocate(), call.features, call.indices)


@function.group_after_op.on_accelerator
def group_points_after(call: GroupAfter) -> Tensor:
    return call.with_groups(lambda groups: group_into(groups, call.features, call.indices))


@function.backward_op.on_accelerator
def group_points_backward(call: GroupBackward) -> Tensor:
    result, grad = call.allocate(), call.grad
    if grad.numel() == 0 or result.numel() == 0:
        return result.zero_()
    order, groups = sort_by_point(call.indices, call.num_points)
    return segment_sum(feature_rows(grad.flatten(2)), order, groups, out=result)


@stacked.stacked_group_op.on_accelerator
def stacked_group_points(call: StackedGroup) -> Tensor:
    result, points = call.allocate(), call.features.shape[0]
    if result.numel():
        keys = _stacked_keys(call, points)
        _gather(result, gatherable(call.features), keys, points, weights=None, stacked=True)
    return result


@stacked.backward_op.on_accelerator
def stacked_group_points_backward(call: StackedGroupBackward) -> Tensor:
    result, grad = call.allocate(), call.grad
    if grad.numel() == 0 or result.numel() == 0:
        return result.zero_()
    order, groups = sort_into_groups(_stacked_keys(call, call.num_points), call.num_points)
    return segment_sum(grad.mT.flatten(0, 1), order, groups, out=result)


def group_into(
    result: Tensor, features: Tensor, indices: Tensor, weights: Tensor | None = None
) -> Tensor:
    """Fills and returns `result`, which may be some channels of a contiguous tensor.

    With `weights`, a slot is the weighted sum of three points, the last dimension of `indices`.
    """
    if result.numel():
        points = features.shape[2]
        rows, indices = feature_rows(features), kernel_index(indices, points)
        _gather(result, rows, indices, points, weights=weights, stacked=False)
    return result


def feature_rows(features: Tensor) -> Tensor:
    """`[B, C, N]` as `gatherable` rows, `[B * N, C]`."""
    batches, channels, points = features.shape
    rows = empty_rows(features, batches * points, channels, features.dtype)
    by_batch = rows.view(batches, points, channels)
    if features.is_contiguous():
        to_channels_last(features, out=by_batch)
    else:
        by_batch.copy_(features.mT)  # one pass, where the kernel would need a copy first
    return gatherable(rows)


def sort_by_point(indices: Tensor, points_per_cloud: int) -> tuple[Tensor, SortedKeys]:
    """`sort_into_groups` for the slots of a batch, with a group for each point of each cloud."""
    clouds = indices.shape[0]
    points = clouds * points_per_cloud
    return sort_into_groups(_point_keys(indices, clouds, points), points)


def _point_keys(
    indices: Tensor,
    clouds: int,
    points: int,
    group_counts: Tensor | None = None,
    point_counts: Tensor | None = None,
) -> Tensor:
    """Each index as a flat int32 row among the `points` of all clouds; -1 if outside its cloud."""
    slots = indices.numel()
    keys = indices.new_empty(slots, dtype=torch.int32)
    limits = device_limits(keys.device)
    tiling = tile_keys(clouds, slots, limits, stacked=group_counts is not None)
    launch(
        kernels.keys_kernel,
        tiling.split,
        keys=keys,
        indices=kernel_index(indices, points),
        group_counts=group_counts,
        point_counts=point_counts,
        clouds=clouds,
        slots=slots,
        points=points,
        group_size=indices.shape[-1],
        LANES=tiling.lanes,
    )
    return keys


def _stacked_keys(call: StackedGroup | StackedGroupBackward, points: int) -> Tensor:
    counts = call.indices_batch_cnt.contiguous(), call.features_batch_cnt.contiguous()
    return _point_keys(call.indices, counts[0].numel(), points, *counts)


def _gather(
    result: Tensor,
    rows: Tensor,
    indices: Tensor,
    points: int,
    *,
    weights: Tensor | None,
    stacked: bool,
) -> None:
    """Each batch entry indexes its own `points` rows. If `stacked`, all index the same rows."""
    batches, channels, *grid = result.shape
    slots, limits = math.prod(grid), device_limits(result.device)
    weighted = weights is not None
    tiling = tile_grouping(
        batches, channels, slots, result.dtype, limits, weighted=weighted, stacked=stacked
    )
    launch(
        kernels.group_kernel,
        tiling.tile.split,
        result=result,
        rows=rows,
        indices=indices,
        weights=None if weights is None else weights.contiguous(),
        fill=0.0 if stacked else math.nan,
        result_channels=result.stride(0) // slots,
        rows_per_batch=0 if stacked else points,
        points=points,
        channels=channels,
        slots=slots,
        slot_tiles=tiling.tile.row_tiles,
        channel_tiles=tiling.tile.channel_tiles,
        SLOTS=tiling.tile.tile_rows,
        CHANNELS=tiling.tile.tile_channels,
        ALIGNMENT=tiling.tile.alignment,
        LINE_ALIGNMENT=tiling.line_alignment,
        NPU=limits.kind == "npu",
        num_warps=tiling.warps,
    )
