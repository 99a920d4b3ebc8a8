"""The fastest plain-PyTorch forms found, for `[N, 7]` boxes.

Pairs go through a circle test, and then through the formula that the package exports to ONNX.
"""

import torch
from torch import Tensor

from driving_ops.box_iou.iou.measure import measure_of
from driving_ops.box_iou.iou.onnx import aligned_iou


def aligned_iou_3d(a: Tensor, b: Tensor) -> Tensor:
    return aligned_iou(a, b, measure_of("iou", "bottom"))


def bev_iou(a: Tensor, b: Tensor) -> Tensor:
    reach = (a[:, 3:5].norm(dim=1)[:, None] + b[:, 3:5].norm(dim=1)) / 2
    distance = torch.hypot(a[:, 0, None] - b[:, 0], a[:, 1, None] - b[:, 1])
    rows, columns = (distance < reach).nonzero(as_tuple=True)
    values = aligned_iou(a[rows], b[columns], measure_of("iou", None))
    return torch.zeros_like(reach).index_put_((rows, columns), values)


def bev_nms(boxes: Tensor, scores: Tensor, iou_threshold: float, max_kept: int) -> Tensor:
    """Measures the best few boxes against all that are left, and settles those on the host."""
    waiting, kept = scores.argsort(descending=True, stable=True), list[Tensor]()
    while len(waiting) and len(kept) < max_kept:
        removes = (bev_iou(boxes[waiting[:64]], boxes[waiting]) > iou_threshold).cpu()
        is_settled = torch.zeros_like(removes[0])
        for rank, row in enumerate(removes):
            if not is_settled[rank]:
                kept.append(waiting[rank])
                is_settled |= row
        is_settled[: len(removes)] = True
        waiting = waiting[~is_settled]
    return torch.stack(kept[:max_kept])
