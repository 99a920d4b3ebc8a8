"""Hard voxelization on CUDA and the NPU: once each point has its place, its row is moved there.

The mean is the shared segment kernel, and the gradient the shared gather kernel.
"""

import math

import torch
from torch import Tensor

from .._runtime import checks
from .._runtime.accelerator.device import device_limits
from .._runtime.accelerator.lanes import launch_lanes
from .._runtime.accelerator.launch import launch
from .._runtime.accelerator.rows import gather_rows
from .._runtime.accelerator.segments import segment_sum
from .._runtime.accelerator.sorting import prefix_sum
from .._runtime.accelerator.tiling import ceil_div
from ..npu import argsort, on_npu
from . import function, kernels, sort_kernels
from .function import HardVoxelize, HardVoxelizeBackward, Results
from .numbering import Runs, number_voxels
from .tiling import tile_points, tile_voxels


@function.hard_voxelize.on_accelerator
def hard_voxelize(call: HardVoxelize) -> Results:
    points = call.points
    if points.shape[0] == 0:
        return *call.allocate_voxels(0), call.allocate_places()
    results, runs = number_voxels(call)
    voxels, _, counts, places = results
    if call.mean:
        members, offsets = _list_members(places, counts)
        segment_sum(points, members, offsets, cap=call.max_points, mean=True, out=voxels)
    elif runs is not None and on_npu(points):
        _copy_runs(voxels, points, runs, counts)
    else:
        # Most of the result is padding, which a fill writes faster than any gather.
        _copy_points(voxels.zero_(), points.contiguous(), places)
    return results


@function.hard_voxelize_backward.on_accelerator
def hard_voxelize_backward(call: HardVoxelizeBackward) -> Tensor:
    grad, places = call.grad, call.places.contiguous()
    checks.fits_int32("the number of voxels times max_points", grad.shape[0] * grad.shape[1])
    rows = torch.empty_like(places[0])
    launch_lanes(
        kernels.rows_kernel,
        rows.shape[0],
        rows=rows,
        places=places,
        voxel_count=grad.shape[0],
        slot_count=grad.shape[1],
    )
    return gather_rows(grad.flatten(0, 1), rows, fill=math.nan, dropped=0.0, out=call.allocate())


def _list_members(places: Tensor, counts: Tensor) -> tuple[Tensor, Tensor]:
    """The kept points by voxel and then by slot, and the offset of each voxel among them."""
    size, offsets = places.shape[1], prefix_sum(counts)
    if on_npu(places):
        # The dropped points sort first.
        return argsort(places[0]), offsets + (size - offsets[-1:])
    members = places.new_empty(size)
    launch_lanes(kernels.members_kernel, size, members=members, offsets=offsets, places=places)
    return members, offsets


def _copy_runs(voxels: Tensor, points: Tensor, runs: Runs, counts: Tensor) -> None:
    size, (voxel_count, slot_count, features) = points.shape[0], voxels.shape
    limits = device_limits(points.device)
    tiling = tile_voxels(voxel_count, slot_count * features, points.dtype, limits)
    sorted_points = points.new_empty(size + ceil_div(tiling.tile_channels, features), features)
    torch.index_select(points, 0, runs.order, out=sorted_points[:size])
    # The NPU would convert bfloat16 to select among it, which may change a NaN's bits.
    moved_as = torch.float16 if points.dtype == torch.bfloat16 else points.dtype
    launch(
        sort_kernels.fill_kernel,
        tiling.split,
        voxels=voxels.view(moved_as),
        sorted_points=sorted_points.view(moved_as),
        lasts=runs.lasts,
        counts=counts,
        voxel_count=voxel_count,
        slot_count=slot_count,
        features=features,
        row_tiles=tiling.row_tiles,
        channel_tiles=tiling.channel_tiles,
        ROWS=tiling.tile_rows,
        CHANNELS=tiling.tile_channels,
    )


def _copy_points(voxels: Tensor, points: Tensor, places: Tensor) -> None:
    size, features = points.shape
    tiling = tile_points(size, features, points.dtype, device_limits(points.device))
    launch(
        kernels.copy_kernel,
        tiling.split,
        voxels=voxels,
        points=points,
        places=places,
        point_count=size,
        slot_count=voxels.shape[1],
        features=features,
        row_tiles=tiling.row_tiles,
        channel_tiles=tiling.channel_tiles,
        ROWS=tiling.tile_rows,
        CHANNELS=tiling.tile_channels,
        ALIGNMENT=tiling.alignment,
    )
