"""Hard voxelization on CUDA and the NPU, with no atomics.

A stable sort by cell puts each voxel's points side by side in input order, so a point's slot is its
distance from the start of its run. Clouds lie end to end and so stay in order within a cell: a run
also ends where its cloud does. Counting the points of slot 0 in input order numbers the voxels.
"""

import math
from itertools import accumulate

import torch
from torch import Tensor

from .._runtime.accelerator.device import device_limits
from .._runtime.accelerator.launch import launch
from .._runtime.accelerator.segments import segment_sum
from .._runtime.accelerator.sorting import prefix_sum, sort_keys
from ..arguments import layout_cells
from ..cells.accelerator import locate
from ..launch import launch_items
from .results import Results, empty_index
from .tiling import tile_points


def hard_voxelize(
    points: Tensor,
    cloud_sizes: list[int] | None,
    voxel_sizes: list[float],
    coor_ranges: list[float],
    layout: str,
    max_points: int,
    max_voxels: int,
    mean: bool,
) -> Results:
    from . import kernels

    size, features = points.shape
    cells = layout_cells(voxel_sizes, coor_ranges, layout)
    volume = math.prod(cells)
    keys = points.new_empty(size, dtype=torch.int32 if volume < 2**31 else torch.int64)
    keys, order = sort_keys(locate(keys, points, voxel_sizes, coor_ranges, layout), volume)
    clouds = point_offsets = opened_before = voxel_offsets = None
    if cloud_sizes is not None:
        point_offsets = order.new_tensor([0, *accumulate(cloud_sizes)])
        clouds = torch.searchsorted(point_offsets[1:], order, right=True, out_int32=True)

    slots, opens = torch.empty_like(order), torch.empty_like(order)
    last_slot, max_voxels = min(max_points, size) - 1, min(max_voxels, size)
    launch_items(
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

    rows, ends = order.new_empty(size, dtype=torch.int64), order.new_empty(count + 1)
    launch_items(
        kernels.assign_kernel, size, rows, ends, slots, order, arrivals, clouds, opened_before,
        voxel_offsets, count, max_voxels, 0 if mean else max_points,
    )  # fmt: skip
    coors, counts = empty_index(points, count, cloud_sizes is not None)
    launch_items(kernels.describe_kernel, count, coors, counts, ends, slots, keys, clouds, *cells)
    if mean:
        starts = ends[:count] - counts
        voxels = segment_sum(points, order, prefix_sum(counts), starts=starts, mean=True)
    else:
        # Most of the result is padding, which a fill writes faster than any gather.
        voxels = points.new_zeros((count, max_points, features))
        _copy_rows(points.contiguous(), voxels.view(-1, features), rows, None, to_voxels=True)
    return voxels, coors, counts, rows


def hard_voxelize_backward(grad_rows: Tensor, point_rows: Tensor, counts: Tensor | None) -> Tensor:
    grad_points = grad_rows.new_empty((point_rows.shape[0], grad_rows.shape[1]))
    counts = None if counts is None else counts.contiguous()
    rows = point_rows.contiguous()
    _copy_rows(grad_points, grad_rows.contiguous(), rows, counts, to_voxels=False)
    return grad_points


def _copy_rows(
    points: Tensor, voxel_rows: Tensor, rows: Tensor, counts: Tensor | None, *, to_voxels: bool
) -> None:
    from . import copy_kernels

    limits = device_limits(points.device)
    size, features = points.shape
    tiling = tile_points(size, features, points.dtype, limits)
    launch(
        copy_kernels.copy_kernel,
        tiling.split,
        points,
        voxel_rows,
        rows,
        counts,
        size,
        voxel_rows.shape[0],
        features,
        tiling.row_tiles,
        tiling.channel_tiles,
        ROWS=tiling.tile_rows,
        CHANNELS=tiling.tile_channels,
        ALIGNMENT=tiling.alignment,
        BY_ROW=limits.kind == "npu",
        TO_VOXELS=to_voxels,
    )
