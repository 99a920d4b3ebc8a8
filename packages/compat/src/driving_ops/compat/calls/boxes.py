"""Overlaps, suppression and margins of boxes."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import torch
from torch import Tensor

from ..packages import box_iou, roiaware_pool3d
from .precision import at_least_float32


def require_columns(count: int, why: str = "", **boxes: Tensor) -> None:
    """The packages take both 5 and 7 numbers a box, where each library call takes only one."""
    for name, tensor in boxes.items():
        if tensor.shape[-1] != count:
            shape = list(tensor.shape)
            raise ValueError(f"{name} must have {count} numbers a box, got shape {shape}{why}")


def widened(boxes: Tensor, margin: float) -> Tensor:
    """Boxes [..., 7] whose side faces have moved out by `margin`."""
    wider = at_least_float32(boxes.detach()).clone()
    wider[..., 3:5] += 2 * margin
    return wider


def mirrored(boxes: Tensor) -> Tensor:
    """Boxes with their last column, the yaw, negated."""
    return torch.cat([boxes[..., :-1], -boxes[..., -1:]], -1)


def from_corners(corners: Tensor, offset: float = 0) -> Tensor:
    """(x, y, size x, size y, yaw) for (x1, y1, x2, y2), with or without a yaw after them."""
    corners = at_least_float32(corners)  # in a half type, the sum of two corners would round
    low, high = corners[..., :2], corners[..., 2:4]
    yaw = corners[..., 4:] if corners.shape[-1] > 4 else torch.zeros_like(low[..., :1])
    return torch.cat([(low + high) / 2, high - low + offset, yaw], -1)


def overlaps(boxes_a: Tensor, boxes_b: Tensor, mode: Any, aligned: bool = False) -> Tensor:
    """`bev_iou` without a gradient."""
    return box_iou.bev_iou(boxes_a.detach(), boxes_b.detach(), mode=mode, aligned=bool(aligned))


def fill_overlaps(
    boxes_a: Tensor, boxes_b: Tensor, out: Tensor, mode: str = "overlap", aligned: bool = False
) -> None:
    out.copy_(overlaps(boxes_a, boxes_b, mode, aligned).view(out.shape))


def fill_ground_overlaps(
    boxes_a: Tensor, boxes_b: Tensor, out: Tensor, mode: str = "overlap", aligned: bool = False
) -> None:
    why = ". Two corners and a yaw, as in mmcv 1.4 and before, are not adapted"
    require_columns(7, why, boxes_a=boxes_a, boxes_b=boxes_b)
    fill_overlaps(boxes_a, boxes_b, out, mode, aligned)


def box_iou_rotated(
    bboxes1: Tensor,
    bboxes2: Tensor,
    mode: str = "iou",
    aligned: bool = False,
    clockwise: bool = True,
) -> Tensor:
    require_columns(5, bboxes1=bboxes1, bboxes2=bboxes2)
    # Clockwise on an image, whose y points down, is our counter-clockwise.
    pair = (bboxes1, bboxes2) if clockwise else (mirrored(bboxes1), mirrored(bboxes2))
    return overlaps(*pair, mode, aligned).to(bboxes1.dtype)


def diff_iou_rotated_2d(box1: Tensor, box2: Tensor) -> Tensor:
    require_columns(5, box1=box1, box2=box2)
    return box_iou.bev_iou(box1, box2, aligned=True).to(torch.result_type(box1, box2))


def fill_kept(boxes: Tensor, keep: Tensor, threshold: float, rotated: bool = True) -> int:
    """Suppression of boxes that come best first: writes the survivors, and returns their number."""
    require_columns(7, boxes=boxes)
    equal_scores = boxes.new_zeros(len(boxes))
    kept = box_iou.bev_nms(boxes, equal_scores, threshold, rotated=rotated)
    keep[: len(kept)].copy_(kept)
    return len(kept)


def fill_roi_points(
    points: Tensor, boxes: Tensor, features: Tensor, pooled: Tensor, empty: Tensor, **origin: Any
) -> None:
    results = roiaware_pool3d.roipoint_pool3d(points, features, boxes, pooled.shape[2], **origin)
    for out, result in zip((pooled, empty), results, strict=True):
        out.copy_(result)


def _with_wide_features(forward: Callable[..., Any]) -> Callable[..., Any]:
    """The layers allocate their result in the features' dtype, which would round the points."""

    @wraps(forward)
    def pool(self: Any, points: Tensor, point_features: Tensor, boxes3d: Tensor) -> Any:
        wider = torch.promote_types(points.dtype, point_features.dtype)
        return forward(self, points, point_features.to(wider), boxes3d)

    return pool


ROI_POINTS_MODULE = {"RoIPointPool3d.forward": _with_wide_features}
