"""The shapes of hard voxelization's results."""

import torch
from torch import Tensor

# voxels, coors, num_points_per_voxel, and places
Results = tuple[Tensor, Tensor, Tensor, Tensor]


def empty_index(points: Tensor, count: int, batched: bool) -> tuple[Tensor, Tensor]:
    """`coors` and `num_points_per_voxel`."""
    coors = points.new_empty(count, 4 if batched else 3, dtype=torch.int32)
    return coors, coors.new_empty(count)


def empty_voxels(
    points: Tensor, count: int, max_points: int, batched: bool, mean: bool
) -> tuple[Tensor, Tensor, Tensor]:
    features = points.shape[1]
    shape = (count, features) if mean else (count, max_points, features)
    return points.new_empty(*shape), *empty_index(points, count, batched)
