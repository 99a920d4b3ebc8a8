"""The op behind `unique_voxel`."""

import torch
from torch import Tensor

from .._runtime.operator import Operator
from ..arguments import check_keys
from . import accelerator, cpu


def _fake(voxels: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    count = torch.library.get_ctx().new_dynamic_size()
    starts = voxels.new_empty((count,), dtype=torch.int32)
    order = voxels.new_empty(voxels.shape, dtype=torch.int32)
    return voxels.new_empty((count,)), starts, order, starts.new_empty((count,))


unique_voxel = Operator(
    "unique_voxel(Tensor voxels) -> (Tensor, Tensor, Tensor, Tensor)",
    check=check_keys,
    fake=_fake,
    cpu=cpu.unique_voxel,
    accelerator=accelerator.unique_voxel,
    integer_results=True,
)
