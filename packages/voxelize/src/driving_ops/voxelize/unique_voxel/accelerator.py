"""`unique_voxel` on CUDA and the NPU."""

import torch
from torch import Tensor

from .._runtime.accelerator.lanes import launch_lanes
from .._runtime.accelerator.sorting import sort_keys
from . import function, kernels
from .function import Results, UniqueVoxel


@function.unique_voxel.on_accelerator
def unique_voxel(call: UniqueVoxel) -> Results:
    size = call.voxels.shape[0]
    keys, order = sort_keys(call.voxels.contiguous())
    runs = number_runs(keys)
    run_keys, starts, _, points = call.allocate_for(int(runs[-1]) + 1 if size else 0, order)
    launch_lanes(
        kernels.list_runs_kernel,
        size,
        run_keys=run_keys,
        run_starts=starts,
        run_points=points,
        keys=keys,
        order=order,
        runs=runs,
    )
    return run_keys, starts, order, points


def number_runs(sorted_keys: Tensor) -> Tensor:
    """Each key's int32 rank among the distinct keys that are not negative; -1 for the others."""
    steps = torch.empty_like(sorted_keys, dtype=torch.int32)
    launch_lanes(kernels.mark_starts_kernel, len(steps), steps=steps, keys=sorted_keys)
    return steps.cumsum(0, dtype=torch.int32)
