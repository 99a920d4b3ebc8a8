"""Brings float64 points and boxes near zero together, for the float32 box test."""

import torch
from torch import Tensor

from ._runtime.origins import recentred


def recentred_scene(points: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor]:
    """`points` `[B, N, 3]` and `boxes` `[B, T, 7]`, or both without B, about each cloud's origin.

    They come back in float32 if either is float64, and otherwise as they are.
    """
    if points.dtype != torch.float64 and boxes.dtype != torch.float64:
        return points, boxes
    if points.ndim == 2:
        points, boxes = recentred_scene(points[None], boxes[None])
        return points[0], boxes[0]
    points, positions = recentred(points, boxes[..., :3])
    return points, torch.cat([positions, boxes[..., 3:].float()], 2)
