"""`frustum_points` on CPU; see csrc/frustum_points.cpp."""

from typing import Any

from torch import Tensor

from .._runtime import native
from .operands import dense_float32, empty_points


def frustum_points(intrinsics: Tensor, camera_to_ego: Tensor, depths: Tensor, *rest: Any) -> Tensor:
    post_rots, post_trans, image_size, feature_size = rest
    points = empty_points(intrinsics, depths, feature_size)
    operands = dense_float32(intrinsics, camera_to_ego, depths, post_rots, post_trans)
    native.call("frustum_points", *operands, *image_size, points)
    return points
