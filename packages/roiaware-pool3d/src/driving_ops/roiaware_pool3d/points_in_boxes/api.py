"""The public points-in-boxes calls."""

from torch import Tensor

from .._runtime import checks
from .._runtime.z_origin import origin_level
from .function import all_boxes, first_box


def points_in_boxes_part(points: Tensor, boxes: Tensor, *, z_origin: str = "bottom") -> Tensor:
    """Finds the first box that holds each point, by the box test of `roiaware_pool3d`.

    Args:
        points: `[B, M, 3]`.
        boxes: `[B, T, 7]`: x, y, z, size x, size y, size z, and yaw, counter-clockwise about z.
        z_origin: whether a box's z is its `"bottom"` or its `"center"`.

    Returns:
        int32 `[B, M]`: the lowest index of a box that holds the point, or -1.
    """
    checks.tensors(points=points, boxes=boxes)
    origin_level(z_origin)
    return first_box(points, boxes, z_origin)


def points_in_boxes_all(points: Tensor, boxes: Tensor, *, z_origin: str = "bottom") -> Tensor:
    """Finds every box that holds each point. The arguments are those of `points_in_boxes_part`.

    Returns:
        int32 `[B, M, T]`: 1 where the box holds the point, and 0 elsewhere.
    """
    checks.tensors(points=points, boxes=boxes)
    origin_level(z_origin)
    return all_boxes(points, boxes, z_origin)
