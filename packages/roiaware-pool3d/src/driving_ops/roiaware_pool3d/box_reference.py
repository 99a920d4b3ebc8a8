"""The box test in plain PyTorch, for every pair of a box and a point."""

import torch
from torch import Tensor


def place(boxes: Tensor, points: Tensor, z_origin: str) -> tuple[Tensor, Tensor]:
    """For T boxes and N points: inside `[T, N]`, and distances from the low faces `[T, N, 3]`."""
    boxes, points = boxes.detach().float(), points.detach().float()
    x, y, z, size_x, size_y, size_z, yaw = boxes[:, :, None].unbind(1)
    cos, sin = (-yaw.double()).cos().float(), (-yaw.double()).sin().float()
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
