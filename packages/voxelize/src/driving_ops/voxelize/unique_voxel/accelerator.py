"""`unique_voxel` on CUDA and the NPU."""

import torch
from torch import Tensor

from .._runtime.accelerator.lanes import launch_lanes
from .._runtime.accelerator.sorting import group_offsets, sort_keys
from ..npu import on_npu
from . import function, kernels
from .function import Results, UniqueVoxel


@function.unique_voxel.on_accelerator
def unique_voxel(call: UniqueVoxel) -> Results:
    size = call.voxels.shape[0]
    keys, order = sort_keys(call.voxels.contiguous())
    runs = number_runs(keys)
    run_count = int(runs[-1]) + 1 if size else 0
    if run_count and on_npu(keys):
        starts = group_offsets(runs, run_count - 1)
        return keys.index_select(0, starts), starts, order, order.index_select(0, starts)
    run_keys, starts, _, points = call.allocate_for(run_count, order)
    launch_lanes(
        kernels.list_runs_kernel,
        size if run_count else 0,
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
    words = 2 if sorted_keys.dtype == torch.int64 and on_npu(steps) else 1
    keys = sorted_keys.view(torch.int32) if words == 2 else sorted_keys
    launch_lanes(kernels.mark_starts_kernel, steps.shape[0], steps=steps, keys=keys, WORDS=words)
    return steps.cumsum(0, dtype=torch.int32)
