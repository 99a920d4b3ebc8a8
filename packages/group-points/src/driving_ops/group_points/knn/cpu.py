"""Neighbour searches on CPU."""

import torch
from torch import Tensor

from .._runtime import native


def ball_query(
    min_radius: float, max_radius: float, sample_num: int, xyz: Tensor, center_xyz: Tensor
) -> Tensor:
    batches, centres, _ = center_xyz.shape
    result = xyz.new_empty(batches, centres, sample_num, dtype=torch.int32)
    native.call("ball_query", min_radius, max_radius, xyz.float(), center_xyz.float(), result)
    return result


def knn(k: int, xyz: Tensor, center_xyz: Tensor) -> Tensor:
    batches, centres, _ = center_xyz.shape
    result = xyz.new_empty(batches, k, centres, dtype=torch.int32)
    native.call("knn", xyz.float(), center_xyz.float(), result)
    return result
