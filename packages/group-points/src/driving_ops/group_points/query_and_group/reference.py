"""The modules, defined in plain PyTorch."""

import torch
from torch import Tensor

from ..ball_query.reference import ball_query
from ..group_points.reference import group_points
from ..knn.reference import knn


def query_and_group(
    points_xyz: Tensor,
    center_xyz: Tensor,
    features: Tensor,
    max_radius: float | None,
    sample_num: int,
    min_radius: float = 0.0,
    normalize_xyz: bool = False,
) -> Tensor:
    if max_radius is None:
        indices = knn(sample_num, points_xyz, center_xyz).transpose(1, 2)
    else:
        indices = ball_query(min_radius, max_radius, sample_num, points_xyz, center_xyz)
    grouped_xyz = group_points(points_xyz.transpose(1, 2).double(), indices)
    offsets = grouped_xyz - center_xyz.transpose(1, 2)[..., None]
    if normalize_xyz and max_radius is not None:
        offsets = offsets / max_radius
    result = torch.cat([offsets.to(features.dtype), group_points(features, indices)], 1)
    return result if points_xyz.shape[1] else torch.zeros_like(result)


def group_all(xyz: Tensor, features: Tensor) -> Tensor:
    return torch.cat([xyz.transpose(1, 2), features], 1)[:, :, None]
