"""`deformable_aggregation` in plain PyTorch."""

import itertools
import math

import torch
from torch import Tensor

from ..bilinear.reference import level_of, sample


def deformable_aggregation(
    features: Tensor,
    spatial_shapes: Tensor,
    level_start_index: Tensor,
    sampling_locations: Tensor,
    weights: Tensor,
) -> Tensor:
    batch, anchors, points, cameras, levels, groups = weights.shape
    depth = features.shape[2] // groups
    is_seen = ((sampling_locations > 0) & (sampling_locations < 1)).all(-1, keepdim=True)
    locations = torch.where(is_seen, sampling_locations, math.nan)
    sums = [features.new_zeros(batch, anchors, depth)] * groups
    for camera, level, group in itertools.product(range(cameras), range(levels), range(groups)):
        images = level_of(features, spatial_shapes[camera, level], level_start_index[camera, level])
        x, y = locations[:, :, :, camera].flatten(1, 2).unbind(-1)
        sampled = sample(
            images[..., group * depth : (group + 1) * depth],
            x * images.shape[2] - 0.5,
            y * images.shape[1] - 0.5,
            weights[:, :, :, camera, level, group].flatten(1),
        )
        sums[group] = sums[group] + sampled.view(batch, anchors, points, depth).sum(2)
    return torch.cat(sums, 2)
