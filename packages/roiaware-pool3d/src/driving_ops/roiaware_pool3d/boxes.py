"""The box convention that the ops of this package share."""

import torch
from torch import Tensor

from ._runtime import checks

_ORIGIN_LEVELS = {"bottom": 0.0, "center": 0.5}


def origin_level(z_origin: object) -> float:
    """The share of a box's height that lies below its z."""
    return checks.choice("z_origin", z_origin, _ORIGIN_LEVELS)


def box_planes(boxes: Tensor) -> Tensor:
    """`[..., T, 7]` as float32 `[..., 8, T]`, with the yaw replaced by its cosine and sine."""
    planes = boxes.float().mT
    yaw = planes[..., 6:, :]
    return torch.cat([planes[..., :6, :], yaw.cos(), yaw.sin()], -2).contiguous()
