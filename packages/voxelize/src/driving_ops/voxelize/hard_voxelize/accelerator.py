"""Hard voxelization on CUDA and the NPU, with no atomics.

A stable sort by cell puts each voxel's points side by side in input order, so a point's slot is its
distance from the start of its run. Clouds lie end to end and so stay in order within a cell: a run
also ends where its cloud does. Counting the points of slot 0 in input order numbers the voxels.
"""

from __future__ import annotations

import math
from itertools import accumulate
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from .._runtime.accelerator.device import device_limits
from .._runtime.accelerator.lanes import launch_lanes
from .._runtime.accelerator.launch import launch
from .._runtime.accelerator.segments import segment_sum
from .._runtime.accelerator.sorting import prefix_sum, sort_keys
from ..dynamic_voxelize.accelerator import locate
from .tiling import tile_points

if TYPE_CHECKING:
    from .function import HardVoxelize, HardVoxelizeBackward, Results


def hard_voxelize(call: HardVoxelize) -> Results:
    from . import kernels

    points, cloud_sizes, cells = call.points, call.cloud_sizes, call.cells()
    size = points.shape[0]
    volume = math.prod(cells)
    keys = points.new_empty(size, dtype=torch.int32 if volume < 2**31 else torch.int64)
    keys, order = sort_keys(locate(keys, points, call), volume)
    clouds = point_offsets = opened_before = voxel_offsets = None
    if cloud_sizes is not None:
        on_host = torch.tensor([0, *accumulate(cloud_sizes)], dtype=torch.int32, device="cpu")
        point_offsets = on_host.to(points.device, non_blocking=True)
        clouds = torch.searchsorted(point_offsets[1:], order, right=True, out_int32=True)

    slots, opens = torch.empty_like(order), torch.empty_like(order)
    last_slot, max_voxels = min(call.max_points, size) - 1, min(call.max_voxels, size)
    launch_lanes(
        kernels.slot_kernel, size, slots, opens, keys, order, clouds, point_offsets,
        last_slot, (last_slot + 1).bit_length(),
    )  # fmt: skip
    arrivals = prefix_sum(opens)
    if point_offsets is None:
        count = min(int(arrivals[-1]), max_voxels)
    else:
        opened_before = arrivals.index_select(0, point_offsets)
        voxel_offsets = prefix_sum((opened_before[1:] - opened_before[:-1]).clamp(max=max_voxels))
        count = int(voxel_offsets[-1])

    places, ends = call.allocate_places(), order.new_empty(count)
    launch_lanes(
        kernels.assign_kernel, size, places, ends, slots, order, arrivals, clouds, opened_before,
        voxel_offsets, max_voxels,
    )  # fmt: skip
    voxels, coors, counts = call.allocate_voxels(count)
    launch_lanes(kernels.describe_kernel, count, coors, counts, ends, slots, keys, clouds, *cells)
    if call.mean:
        voxels = segment_sum(points, order, prefix_sum(counts), starts=ends - counts, mean=True)
    else:
        # Most of the result is padding, which a fill writes faster than any gather.
        voxels.zero_()
        _copy_rows(points.contiguous(), voxels, places, to_voxels=True)
    return voxels, coors, counts, places


def hard_voxelize_backward(call: HardVoxelizeBackward) -> Tensor:
    grad_points = call.allocate()
    _copy_rows(grad_points, call.grad.contiguous(), call.places.contiguous(), to_voxels=False)
    return grad_points


def _copy_rows(points: Tensor, voxels: Tensor, places: Tensor, *, to_voxels: bool) -> None:
    from . import copy_kernels

    limits = device_limits(points.device)
    size, features = points.shape
    tiling = tile_points(size, features, points.dtype, limits)
    launch(
        copy_kernels.copy_kernel,
        tiling.split,
        points,
        voxels,
        places,
        size,
        *voxels.shape[:2],
        features,
        tiling.row_tiles,
        tiling.channel_tiles,
        ROWS=tiling.tile_rows,
        CHANNELS=tiling.tile_channels,
        ALIGNMENT=tiling.alignment,
        BY_ROW=limits.kind == "npu",
        TO_VOXELS=to_voxels,
    )
