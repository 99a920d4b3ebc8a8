"""The public IoU calls."""

from torch import Tensor

from .._runtime import checks
from .._runtime.z_origin import origin_level
from . import function
from .measure import measure_of


def bev_iou(
    boxes_a: Tensor, boxes_b: Tensor, *, mode: str = "iou", aligned: bool = False
) -> Tensor:
    """The overlap of rotated boxes seen from above.

    A box is x, y, size x, size y and yaw, counter-clockwise; or the 7 numbers of `iou_3d`, whose z
    and size z are then ignored. A box overlaps nothing if a number is not finite, or a size is
    outside 1e-12 to 1e12, so all-zero rows are safe padding.

    Args:
        boxes_a: `[N, k]`, or `[..., k]` if `aligned`; k is 5 or 7.
        boxes_b: `[M, k]`, or the shape of `boxes_a` if `aligned`.
        mode: `"iou"`; `"iof"`, the intersection over a's area; or `"overlap"`, the intersection.
        aligned: compares each box only with the one in the same place.

    Returns:
        `[N, M]` with no gradient, or `[...]` with gradients to both boxes if `aligned`. It is
        float64 if either input is, and otherwise float32.
    """
    checks.tensors(boxes_a=boxes_a, boxes_b=boxes_b)
    measure_of(mode, None)
    if aligned:
        return function.aligned_iou(boxes_a, boxes_b, mode, None)
    return function.bev_iou(boxes_a.detach(), boxes_b.detach(), mode)


def iou_3d(
    boxes_a: Tensor,
    boxes_b: Tensor,
    *,
    mode: str = "iou",
    aligned: bool = False,
    z_origin: str = "bottom",
) -> Tensor:
    """`bev_iou` with volumes in place of areas.

    A box is x, y, z, size x, size y, size z, and yaw, counter-clockwise about z. `z_origin` says
    whether its z is its `"bottom"` or its `"center"`.
    """
    checks.tensors(boxes_a=boxes_a, boxes_b=boxes_b)
    origin_level(z_origin)
    measure_of(mode, None)
    if aligned:
        return function.aligned_iou(boxes_a, boxes_b, mode, z_origin)
    return function.iou_3d(boxes_a.detach(), boxes_b.detach(), mode, z_origin)
