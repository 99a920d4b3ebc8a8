"""Sampling on CPU."""

import torch
from torch import Tensor

from .._runtime import native


def furthest_point_sample(points_xyz: Tensor, num_points: int) -> Tensor:
    picks = points_xyz.new_empty(points_xyz.shape[0], num_points, dtype=torch.int32)
    native.call("furthest_point_sample", points_xyz.float(), picks)
    return picks
