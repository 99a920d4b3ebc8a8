"""The op behind `unique_voxel`."""

from dataclasses import dataclass

import torch
from torch import Tensor

from .._runtime import native
from .._runtime.operator import Call, Operator, unknown_length
from ..arguments import check_keys

# The distinct keys, where each starts in the sorted order, that order, and each key's first point.
Results = tuple[Tensor, Tensor, Tensor, Tensor]


@dataclass
class UniqueVoxel(Call[Results]):
    schema = "unique_voxel(Tensor voxels) -> (Tensor, Tensor, Tensor, Tensor)"
    voxels: Tensor

    def check(self) -> None:
        check_keys(self.voxels)

    def allocate(self) -> Results:
        order = self.voxels.new_empty(self.voxels.shape[0], dtype=torch.int32)
        return self.allocate_for(unknown_length(), order)

    def allocate_for(self, count: int, order: Tensor) -> Results:
        return self.voxels.new_empty(count), order.new_empty(count), order, order.new_empty(count)

    def cpu(self) -> Results:
        voxels = self.voxels.contiguous()
        order = torch.empty_like(voxels, dtype=torch.int32)
        found_starts = torch.empty_like(order)
        count = native.call("sort_voxels", voxels, order, found_starts)
        keys, starts, _, first_points = results = self.allocate_for(count, order)
        native.call("describe_runs", voxels, order, found_starts, keys, starts, first_points)
        return results


unique_voxel = Operator(UniqueVoxel, differentiable=False)
