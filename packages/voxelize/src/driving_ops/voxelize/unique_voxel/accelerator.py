"""`unique_voxel` on CUDA and the NPU."""

import torch
from torch import Tensor

from .._runtime.accelerator.sorting import prefix_sum, sort_keys
from ..launch import launch_items


def unique_voxel(voxels: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    from . import kernels

    size = voxels.shape[0]
    keys, order = sort_keys(voxels.contiguous())
    is_start = torch.empty_like(order)
    launch_items(kernels.mark_starts_kernel, size, is_start, keys)
    starts_before = prefix_sum(is_start)
    count = int(starts_before[-1])
    run_keys, starts, points = keys.new_empty(count), order.new_empty(count), order.new_empty(count)
    launch_items(
        kernels.list_runs_kernel, size, run_keys, starts, points, keys, order, starts_before
    )
    return run_keys, starts, order, points
