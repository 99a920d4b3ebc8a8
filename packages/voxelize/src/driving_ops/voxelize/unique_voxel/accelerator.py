"""`unique_voxel` on CUDA and the NPU."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch

from .._runtime.accelerator.lanes import launch_lanes
from .._runtime.accelerator.sorting import prefix_sum, sort_keys

if TYPE_CHECKING:
    from .function import Results, UniqueVoxel


def unique_voxel(call: UniqueVoxel) -> Results:
    from . import kernels

    size = call.voxels.shape[0]
    keys, order = sort_keys(call.voxels.contiguous())
    is_start = torch.empty_like(order)
    launch_lanes(kernels.mark_starts_kernel, size, is_start, keys)
    starts_before = prefix_sum(is_start)
    count = int(starts_before[-1])
    run_keys, starts, _, points = call.allocate_for(count, order)
    launch_lanes(
        kernels.list_runs_kernel, size, run_keys, starts, points, keys, order, starts_before
    )
    return run_keys, starts, order, points
