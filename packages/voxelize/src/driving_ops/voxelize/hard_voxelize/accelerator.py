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
from . import function, kernels
from .function import HardVoxelize, HardVoxelizeBackward, Results
from .numbering import number_voxels
from .tiling import tile_points


@function.hard_voxelize.on_accelerator
def hard_voxelize(call: HardVoxelize) -> Results:
    points, size = call.points, len(call.points)
    if size == 0:
        return *call.allocate_voxels(0), call.allocate_places()
    voxels, _, counts, places = results = number_voxels(call)
    if call.mean:
        members, offsets = places.new_empty(size), prefix_sum(counts)
        launch_lanes(kernels.members_kernel, size, members=members, offsets=offsets, places=places)
        segment_sum(points, members, offsets, cap=call.max_points, mean=True, out=voxels)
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
        len(rows),
        rows=rows,
        places=places,
        voxel_count=grad.shape[0],
        slot_count=grad.shape[1],
    )
    return gather_rows(grad.flatten(0, 1), rows, fill=math.nan, dropped=0.0, out=call.allocate())


def _copy_points(voxels: Tensor, points: Tensor, places: Tensor) -> None:
    limits = device_limits(points.device)
    size, features = points.shape
    tiling = tile_points(size, features, points.dtype, limits)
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
        NPU=limits.kind == "npu",
    )
