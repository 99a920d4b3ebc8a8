"""Point pooling in plain PyTorch, one box at a time."""

import torch
from torch import Tensor

from ..box_reference import place


def roipoint_pool3d(
    points: Tensor,
    point_features: Tensor,
    boxes: Tensor,
    num_sampled_points: int,
    z_origin: str = "bottom",
) -> tuple[Tensor, Tensor]:
    dtype = torch.promote_types(points.dtype, point_features.dtype)
    rows = torch.cat([points.to(dtype), point_features.to(dtype)], 2)
    pooled = rows.new_zeros(*boxes.shape[:2], num_sampled_points, rows.shape[2])
    empty = torch.ones(boxes.shape[:2], dtype=torch.int32)
    for batch in range(len(boxes)):
        for box, inside in enumerate(place(boxes[batch], points[batch], z_origin)[0]):
            if inside.any():
                members = rows[batch, inside]
                pooled[batch, box] = members[torch.arange(num_sampled_points) % len(members)]
                empty[batch, box] = 0
    return pooled, empty
