"""The public `frustum_points`."""

import torch
from torch import Tensor

from .._runtime import checks
from .._runtime.checks import Numbers
from . import function


def frustum_points(
    intrinsics: Tensor,
    camera_to_ego: Tensor,
    depths: Tensor,
    image_size: Numbers,
    feature_size: Numbers,
    post_rots: Tensor | None = None,
    post_trans: Tensor | None = None,
) -> Tensor:
    """Where each depth bin of each feature pixel lies: `[B, N, depths, h, w, 3]`.

    Feature pixels sit at `linspace(0, size - 1, n)` in the image. The points are float64 if
    `camera_to_ego` is, so it may hold map coordinates, and otherwise float32. Every float tensor
    gets a gradient.

    Args:
        intrinsics: `[B, N, 3, 3]`, for the image before augmentation.
        camera_to_ego: `[B, N, 4, 4]`; the last row is not read.
        depths: `[depths]` distances along the optical axis, floats or integers.
        image_size, feature_size: (height, width) of the augmented image and of its feature map.
        post_rots, post_trans: `[B, N, 3, 3]` and `[B, N, 3]`, each optional: the augmentation
            `post_rots @ (u, v, depth) + post_trans` to undo, as in Lift-Splat-Shoot.

    Raises:
        ValueError: on CPU, also for singular or non-finite `intrinsics` or `post_rots`. An
            accelerator gives non-finite points.
    """
    checks.tensors(intrinsics=intrinsics, camera_to_ego=camera_to_ego, depths=depths)
    if post_rots is not None:
        checks.tensors(post_rots=post_rots)
    if post_trans is not None:
        checks.tensors(post_trans=post_trans)
    is_float64 = camera_to_ego.dtype == torch.float64
    op = function.frustum_points_float64 if is_float64 else function.frustum_points
    return op(
        intrinsics,
        camera_to_ego,
        depths,
        post_rots,
        post_trans,
        checks.integers("image_size", image_size, 2),
        checks.integers("feature_size", feature_size, 2),
    )
