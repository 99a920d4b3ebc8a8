"""The box test in plain PyTorch, for every pair of a box and a point."""

import torch
from torch import Tensor

from ._runtime.dtypes import sum_dtype


def place(boxes: Tensor, points: Tensor, z_origin: str) -> tuple[Tensor, Tensor]:
    """For T boxes and N points: inside `[T, N]`, and distances from the low faces `[T, N, 3]`.

    float64 is computed as it is, so it needs no origin.
    """
    dtype = sum_dtype(boxes.dtype, points.dtype)
    boxes, points = boxes.detach().to(dtype), points.detach().to(dtype)
    x, y, z, size_x, size_y, size_z, yaw = boxes[:, :, None].unbind(1)
    cos, sin = (-yaw.double()).cos().to(dtype), (-yaw.double()).sin().to(dtype)
    dx, dy, height = points[:, 0] - x, points[:, 1] - y, points[:, 2] - z
    along, across = dx * cos - dy * sin, dx * sin + dy * cos
    if z_origin == "center":
        centre_z, height = z, height + size_z / 2
    else:
        centre_z = z + size_z / 2
    inside = (along.abs() < size_x / 2) & (across.abs() < size_y / 2)
    inside &= (points[:, 2] - centre_z).abs() <= size_z / 2
    inside &= (boxes.isfinite().all(1) & (boxes[:, 3:6] > 0).all(1))[:, None]
    return inside, torch.stack([along + size_x / 2, across + size_y / 2, height], -1)
