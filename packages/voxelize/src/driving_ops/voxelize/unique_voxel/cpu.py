"""`unique_voxel` on CPU; see csrc/unique.cpp."""

import torch
from torch import Tensor

from .._runtime import native


def unique_voxel(voxels: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    voxels = voxels.contiguous()
    order = torch.empty_like(voxels, dtype=torch.int32)
    found_starts = torch.empty_like(order)
    count = native.call("sort_voxels", voxels, order, found_starts)
    keys, starts = voxels.new_empty(count), order.new_empty(count)
    first_points = torch.empty_like(starts)
    native.call("describe_runs", voxels, order, found_starts, keys, starts, first_points)
    return keys, starts, order, first_points
