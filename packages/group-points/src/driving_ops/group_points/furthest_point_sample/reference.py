"""Furthest point sampling, defined in plain PyTorch."""

from collections.abc import Callable

import torch
from torch import Tensor

from ..knn.reference import squared_distances


def furthest_point_sample(points_xyz: Tensor, num_points: int) -> Tensor:
    def distances_from(pick: Tensor) -> Tensor:
        latest = points_xyz.take_along_dim(pick[:, None, None], 1)
        return squared_distances(points_xyz, latest)[:, 0]

    return _sample(points_xyz.float().isfinite().all(2), distances_from, num_points)


def furthest_point_sample_with_dist(points_dist: Tensor, num_points: int) -> Tensor:
    def distances_from(pick: Tensor) -> Tensor:
        return points_dist.detach()[torch.arange(len(pick)), pick].float().clamp(min=0)

    return _sample(~points_dist.diagonal(0, 1, 2).isnan(), distances_from, num_points)


def _sample(usable: Tensor, distances_from: Callable[[Tensor], Tensor], count: int) -> Tensor:
    picks = usable.new_zeros((len(usable), count), dtype=torch.int32)
    if usable.shape[1] == 0:
        return picks
    nearest = torch.where(usable, torch.inf, -torch.inf)
    for step in range(count):
        picks[:, step] = pick = nearest.argmax(1)
        nearest = torch.fmin(nearest, distances_from(pick))
    return picks
