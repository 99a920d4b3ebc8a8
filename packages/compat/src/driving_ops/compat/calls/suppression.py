"""mmcv's suppression by class.

mmcv keeps classes apart by shifting their boxes, which rounds in half precision and lets boxes at
negative coordinates meet. Here classes are `bev_nms`'s groups.
"""

import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from ..packages import box_iou
from .boxes import from_corners, mirrored, require_columns


def kept_upright(
    boxes: Tensor,
    scores: Tensor,
    iou_threshold: float,
    offset: int = 0,
    score_threshold: float = 0,
    groups: Tensor | None = None,
) -> Tensor:
    require_columns(4, boxes=boxes)
    if score_threshold <= 0:
        upright = from_corners(boxes, offset)
        return box_iou.bev_nms(upright, scores, iou_threshold, groups=groups, rotated=False)
    (rows,) = (scores > score_threshold).nonzero(as_tuple=True)
    groups = None if groups is None else groups[rows]
    return rows[kept_upright(boxes[rows], scores[rows], iou_threshold, offset, groups=groups)]


def _kept_rotated(
    boxes: Tensor,
    scores: Tensor,
    iou_threshold: float,
    clockwise: bool = True,
    groups: Tensor | None = None,
) -> Tensor:
    require_columns(5, boxes=boxes)
    ours = boxes if clockwise else mirrored(boxes)
    return box_iou.bev_nms(ours, scores, iou_threshold, groups=groups)


_GROUPED: dict[str, Callable[..., Tensor]] = {"nms": kept_upright, "nms_rotated": _kept_rotated}


def _groups(labels: Tensor | Sequence[int] | None, boxes: Tensor) -> Tensor | None:
    if labels is None:
        return None
    given = torch.as_tensor(labels, device=boxes.device)
    return given.unique(return_inverse=True)[1] if given.is_floating_point() else given.long()


def _with_scores(boxes: Tensor, scores: Tensor, kept: Tensor) -> tuple[Tensor, Tensor]:
    return torch.cat([boxes[kept], scores[kept, None]], 1), kept


def nms_rotated(
    dets: Tensor,
    scores: Tensor,
    iou_threshold: float,
    labels: Tensor | Sequence[int] | None = None,
    clockwise: bool = True,
) -> tuple[Tensor, Tensor | None]:
    if not len(dets):
        return dets, None
    kept = _kept_rotated(dets, scores, iou_threshold, clockwise, _groups(labels, dets))
    return _with_scores(dets, scores, kept)


def _class_by_class(
    suppress: Callable[..., Any], boxes: Tensor, scores: Tensor, groups: Tensor, **options: Any
) -> tuple[Tensor, Tensor]:
    """New scores and the kept rows, for a method that knows no groups, such as soft NMS."""
    new_scores, survives = scores.clone(), torch.zeros_like(scores, dtype=torch.bool)
    for group in groups.unique():
        (rows,) = (groups == group).nonzero(as_tuple=True)
        dets, kept = suppress(boxes[rows], scores[rows], **options)
        new_scores[rows[kept]], survives[rows[kept]] = dets[:, -1].to(scores.dtype), True
    order = new_scores.argsort(descending=True, stable=True)
    return new_scores, order[survives[order]]


def batched_nms(
    boxes: Tensor,
    scores: Tensor,
    idxs: Tensor,
    nms_cfg: Mapping[str, Any] | None,
    class_agnostic: bool = False,
) -> tuple[Tensor, Tensor]:
    if nms_cfg is None:
        return _with_scores(boxes, scores, scores.argsort(descending=True, stable=True))
    options = {"iou_threshold" if key == "iou_thr" else key: nms_cfg[key] for key in nms_cfg}
    options.pop("split_thr", None)  # only bounds the memory of mmcv's kernel
    method, max_num = options.pop("type", "nms"), options.pop("max_num", -1)
    groups = None if options.pop("class_agnostic", class_agnostic) else _groups(idxs, boxes)
    if method in _GROUPED:
        kept = _GROUPED[method](boxes, scores, groups=groups, **options)
    else:
        suppress = method if callable(method) else getattr(sys.modules["mmcv.ops.nms"], method)
        classes = torch.zeros_like(scores) if groups is None else groups
        scores, kept = _class_by_class(suppress, boxes, scores, classes, **options)
    return _with_scores(boxes, scores, kept[:max_num] if max_num > 0 else kept)
