"""Greedy suppression, one box at a time."""

import math

import torch
from torch import Tensor

from ..iou.reference import bev_iou


def bev_nms(
    boxes: Tensor,
    scores: Tensor,
    iou_threshold: float,
    *,
    groups: Tensor | None = None,
    rotated: bool = True,
    max_kept: int | None = None,
) -> Tensor:
    if not rotated:
        boxes = torch.cat([boxes[:, :-1], torch.zeros_like(boxes[:, -1:])], 1)
    ranks = [(1, 0.0) if math.isnan(score) else (0, -score) for score in scores.tolist()]
    waiting = torch.tensor(sorted(range(len(ranks)), key=ranks.__getitem__), dtype=torch.int64)
    kept: list[int] = []
    while len(waiting) and len(kept) != max_kept:
        best, waiting = waiting[:1], waiting[1:]
        kept.append(int(best))
        is_removed = bev_iou(boxes[best], boxes[waiting])[0] > iou_threshold
        if groups is not None:
            is_removed &= groups[waiting] == groups[best]
        waiting = waiting[~is_removed]
    return torch.tensor(kept, dtype=torch.int64)
