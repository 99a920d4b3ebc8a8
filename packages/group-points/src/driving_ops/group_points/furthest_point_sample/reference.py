"""Furthest point sampling, defined in plain PyTorch."""

import torch
from torch import Tensor

from ..knn.reference import squared_distances


def furthest_point_sample(points_xyz: Tensor, num_points: int) -> Tensor:
    picks = points_xyz.new_zeros((len(points_xyz), num_points), dtype=torch.int32)
    if points_xyz.shape[1] == 0:
        return picks
    nearest = torch.where(points_xyz.float().isfinite().all(2), torch.inf, 0)
    for step in range(1, num_points):
        latest = points_xyz.take_along_dim(picks[:, step - 1, None, None].long(), 1)
        nearest = torch.fmin(nearest, squared_distances(points_xyz, latest)[:, 0])
        picks[:, step] = nearest.argmax(1)
    return picks


def furthest_point_sample_with_dist(points_dist: Tensor, num_points: int) -> Tensor:
    picks = points_dist.new_zeros((len(points_dist), num_points), dtype=torch.int32)
    if points_dist.shape[1] == 0:
        return picks
    nearest = torch.where(points_dist.diagonal(0, 1, 2).isnan(), 0, torch.inf)
    for step in range(1, num_points):
        row = points_dist.detach()[torch.arange(len(picks)), picks[:, step - 1]].float()
        nearest = torch.fmin(nearest, row).clamp(min=0)
        picks[:, step] = nearest.argmax(1)
    return picks
