"""`unique_voxel` in plain PyTorch."""

import torch
from torch import Tensor


def unique_voxel(voxels: Tensor) -> tuple[int, Tensor, Tensor, Tensor, Tensor]:
    ordered, order = torch.sort(voxels.contiguous(), stable=True)
    keys = torch.unique(voxels[voxels >= 0])
    starts = torch.searchsorted(ordered, keys)
    return len(keys), keys, starts.int(), order.int(), order[starts].int()
