"""The one compiled step of mmcv's `oriented_box_intersection_2d`, in plain PyTorch."""

import math

import torch
from torch import Tensor

# Of the 24 candidates, the first are both boxes' corners and the rest are crossings of their edges.
_CORNERS = 8
_MOST_VERTICES = 8


def sort_vertices(vertices: Tensor, mask: Tensor, num_valid: Tensor) -> Tensor:
    """int32 [B, N, 9], for candidates [B, N, 24, 2] around the origin, of which `mask` are real.

    The indices go once around the polygon and back to the first. The rest name an unreal crossing,
    which mmcv holds as (0, 0).
    """
    angle = torch.atan2(vertices[..., 1], vertices[..., 0]).remainder(2 * math.pi)
    order = angle.masked_fill(~mask, math.inf).argsort(dim=-1, stable=True)
    ring = vertices.gather(-2, order[..., None].expand_as(vertices))

    # Where boxes share a corner it is a candidate several times, so the shortest steps are dropped.
    step = (ring - ring.roll(1, -2)).abs().sum(-1)
    step[..., 0] = math.inf
    step = step.masked_fill(~mask.gather(-1, order), 0)
    rank = step.argsort(dim=-1, descending=True, stable=True).argsort(dim=-1, stable=True)
    dropped = ((rank >= _MOST_VERTICES) | (step == 0)).int()
    polygon = order.gather(-1, dropped.argsort(dim=-1, stable=True)[..., : _MOST_VERTICES + 1])

    count = (1 - dropped).sum(-1, keepdim=True)
    place = torch.arange(_MOST_VERTICES + 1, device=vertices.device)
    closed = torch.where(place == count, polygon[..., :1], polygon)
    unreal = _CORNERS + mask[..., _CORNERS:].int().argmin(-1, keepdim=True)
    return torch.where((place <= count) & (count >= 3), closed, unreal).int()
