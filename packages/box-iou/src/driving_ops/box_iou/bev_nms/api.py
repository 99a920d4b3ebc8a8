"""The public suppression call."""

from typing import SupportsIndex

from torch import Tensor

from .._runtime import checks
from . import function


def bev_nms(
    boxes: Tensor,
    scores: Tensor,
    iou_threshold: float,
    *,
    groups: Tensor | None = None,
    rotated: bool = True,
    max_kept: SupportsIndex | None = None,
) -> Tensor:
    """Keeps boxes greedily by falling score, and removes those that a kept one overlaps too much.

    Tied scores go by index, and NaN scores come last.

    Args:
        boxes: `[N, 5]` or `[N, 7]`, as in `bev_iou`.
        scores: `[N]`.
        iou_threshold: at least 0. A box is removed if its `bev_iou` with a kept one is above this.
        groups: int32 or int64 `[N]`, such as classes or samples. Only boxes of one group meet.
        rotated: if false, every yaw is taken as 0.
        max_kept: stops after this many boxes.

    Returns:
        int64 `[K]`: the indices of the kept boxes, best first.
    """
    checks.tensors(boxes=boxes, scores=scores)
    if groups is not None:
        checks.tensors(groups=groups)
    return function.bev_nms(
        boxes,
        scores,
        checks.real("iou_threshold", iou_threshold),
        groups,
        bool(rotated),
        None if max_kept is None else checks.integer("max_kept", max_kept),
    )
