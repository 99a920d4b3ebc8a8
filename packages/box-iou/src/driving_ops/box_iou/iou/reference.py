"""IoU in plain PyTorch and float64: one box's polygon clipped at each side of the other."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..boxes import LONGEST_SIDE, SHORTEST_SIDE


def bev_iou(
    boxes_a: Tensor, boxes_b: Tensor, *, mode: str = "iou", aligned: bool = False
) -> Tensor:
    def one_high(boxes: Tensor) -> Tensor:
        flat = boxes[..., [0, 1, 3, 4, 6]] if boxes.shape[-1] == 7 else boxes
        place, sizes, yaw = flat.split(2, -1)
        return torch.cat([F.pad(place, (0, 1)), F.pad(sizes, (0, 1), value=1), yaw], -1)

    return iou_3d(one_high(boxes_a), one_high(boxes_b), mode=mode, aligned=aligned)


def iou_3d(
    boxes_a: Tensor,
    boxes_b: Tensor,
    *,
    mode: str = "iou",
    aligned: bool = False,
    z_origin: str = "bottom",
) -> Tensor:
    a, b = boxes_a.double(), boxes_b.double()
    if not aligned:
        a, b = torch.broadcast_tensors(a.detach()[:, None], b.detach()[None])
    is_valid = _is_valid(a) & _is_valid(b)
    a, b = torch.where(is_valid[..., None], a, 1.0), torch.where(is_valid[..., None], b, 1.0)

    bottom = a[..., 2] - b[..., 2]  # a's, over b's
    if z_origin == "center":
        bottom = bottom + (b[..., 5] - a[..., 5]) / 2
    height = torch.minimum(bottom + a[..., 5], b[..., 5]) - bottom.relu()
    shared = _shared_area(a, b) * height.relu() * is_valid
    a_volume, b_volume = a[..., 3:6].prod(-1), b[..., 3:6].prod(-1)
    if mode == "overlap":
        return shared
    return shared / {"iou": a_volume + b_volume - shared, "iof": a_volume}[mode]


def _is_valid(boxes: Tensor) -> Tensor:
    sides = boxes[..., 3:6]
    return boxes.isfinite().all(-1) & ((sides >= SHORTEST_SIDE) & (sides <= LONGEST_SIDE)).all(-1)


def _shared_area(a: Tensor, b: Tensor) -> Tensor:
    """Points are complex numbers, in b's frame."""

    def turn(box: Tensor) -> Tensor:
        return torch.complex(box[..., 6:].cos(), box[..., 6:].sin())

    signs = a.new_tensor([[1, -1, -1, 1], [1, 1, -1, -1]])
    corners = torch.complex(signs[0] * a[..., 3:4], signs[1] * a[..., 4:5]) / 2
    offset = torch.complex(a[..., :1] - b[..., :1], a[..., 1:2] - b[..., 1:2])
    polygon = (offset + corners * turn(a)) / turn(b)
    for side in range(4):
        polygon = _clip(polygon, b[..., 3 + side % 2, None] / 2) * 1j
    polygon = polygon - polygon[..., :1]
    area = (polygon.conj() * polygon.roll(-1, -1)).imag.sum(-1) / 2
    # Boxes that are apart leave a polygon with no inside, whose area is rounding.
    return torch.where(area > 1e-14 * b[..., 3] * b[..., 4], area, 0.0)


def _clip(polygon: Tensor, limit: Tensor) -> Tensor:
    """The part with `x <= limit`. Each corner gives two, so that all polygons have as many."""
    following = polygon.roll(-1, -1)
    beyond, next_beyond = polygon.real - limit, following.real - limit
    crosses = (beyond > 0) != (next_beyond > 0)
    share = beyond / torch.where(crosses, beyond - next_beyond, 1.0)
    # A corner that is cut off moves onto the line, where it encloses nothing.
    corner = torch.complex(torch.where(beyond > 0, limit, polygon.real), polygon.imag)
    crossing = torch.complex(limit.expand_as(share), (polygon + share * (following - polygon)).imag)
    return torch.stack([corner, torch.where(crosses, crossing, corner)], -1).flatten(-2)
