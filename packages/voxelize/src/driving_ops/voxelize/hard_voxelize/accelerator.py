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
from ..dynamic_voxelize.accelerator import locate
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
        on_host = torch.tensor([0, *accumulate(cloud_sizes)], dtype=torch.int32, device="cpu")
        point_offsets = on_host.to(points.device, non_blocking=True)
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

    places, ends = order.new_empty((2, size)), order.new_empty(count)
    launch_items(
        kernels.assign_kernel, size, places, ends, slots, order, arrivals, clouds, opened_before,
        voxel_offsets, max_voxels,
    )  # fmt: skip
    coors, counts = empty_index(points, count, cloud_sizes is not None)
    launch_items(kernels.describe_kernel, count, coors, counts, ends, slots, keys, clouds, *cells)
    if mean:
        voxels = segment_sum(points, order, prefix_sum(counts), starts=ends - counts, mean=True)
    else:
        # Most of the result is padding, which a fill writes faster than any gather.
        voxels = points.new_zeros((count, max_points, features))
        _copy_rows(points.contiguous(), voxels, places, to_voxels=True)
    return voxels, coors, counts, places


def hard_voxelize_backward(grad: Tensor, places: Tensor) -> Tensor:
    grad_points = grad.new_empty((places.shape[1], grad.shape[2]))
    _copy_rows(grad_points, grad.contiguous(), places.contiguous(), to_voxels=False)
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
