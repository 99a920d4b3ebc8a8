"""Grouping on the NPU and CUDA. Both directions move a point's channels as one contiguous row."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from .._runtime.accelerator.device import device_limits
from .._runtime.accelerator.launch import launch
from .._runtime.accelerator.rows import to_channels_last
from .._runtime.accelerator.segments import segment_sum
from .._runtime.accelerator.sorting import group_by_key, narrow_index
from .tiling import tile_grouping

if TYPE_CHECKING:
    from .function import Group, GroupAfter, GroupBackward


def group_points(call: Group) -> Tensor:
    return _group_into(call.features, call.indices, call.allocate())


def group_points_after(call: GroupAfter) -> Tensor:
    result, groups = call.start()
    _group_into(call.features, call.indices, groups)
    return result


def _group_into(features: Tensor, indices: Tensor, result: Tensor) -> Tensor:
    """Fills and returns `result`, which may be some channels of a contiguous tensor."""
    from . import kernels

    if result.numel() == 0:
        return result
    batches, channels, points = features.shape
    slots = indices.shape[1] * indices.shape[2]
    tiling = tile_grouping(batches, channels, slots, features.dtype, device_limits(result.device))
    # A bad index reads row 0, even of a cloud without points.
    rows = features.new_empty(max(features.numel(), channels) + tiling.tile_channels)
    rows[: features.numel()].view(batches, points, channels).copy_(features.transpose(1, 2))
    launch(
        kernels.group_kernel,
        tiling.split,
        result,
        rows,
        narrow_index(indices, points),
        result.stride(0),
        points,
        channels,
        slots,
        tiling.row_tiles,
        tiling.channel_tiles,
        SLOTS=tiling.tile_rows,
        CHANNELS=tiling.tile_channels,
        ALIGNMENT=tiling.alignment,
    )
    return result


def group_points_backward(call: GroupBackward) -> Tensor:
    """Sorts the slots by point, so that each point's sum has one owner and a fixed order."""
    grad, indices, num_points = call.grad, call.indices, call.num_points
    batches = grad.shape[0]
    if grad.numel() == 0 or num_points == 0:
        return call.allocate().zero_()
    point = narrow_index(indices, num_points).flatten(1)
    first = torch.arange(batches, dtype=torch.int32, device=grad.device)[:, None] * num_points
    keys = torch.where((point >= 0) & (point < num_points), first + point, -1)
    order, offsets = group_by_key(keys.flatten(), batches * num_points)
    rows = to_channels_last(grad.flatten(2)).flatten(0, 1)
    return segment_sum(rows, order, offsets, channels_first=(batches, num_points))
