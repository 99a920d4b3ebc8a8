"""The public `ball_query`."""

from typing import SupportsIndex

from torch import Tensor

from .._runtime import checks
from .function import ball_query_op


def ball_query(
    min_radius: float, max_radius: float, sample_num: SupportsIndex, xyz: Tensor, center_xyz: Tensor
) -> Tensor:
    """Finds the first `sample_num` points, in index order, in a ball around each centre.

    A point at float32 squared distance `d2` is in the ball if `min_radius**2 <= d2 <
    max_radius**2`, or if `d2` is 0. So a point with a NaN or infinite coordinate is in no ball, and
    such a centre's ball is empty.

    Args:
        min_radius, max_radius: with `0 <= min_radius < max_radius`; the latter may be infinite.
        sample_num: at least 1; it may exceed `N`.
        xyz: `[B, N, 3]` points, of any float dtype.
        center_xyz: `[B, M, 3]` centres.

    Returns:
        int32 `[B, M, sample_num]`. A short row is filled up with its first entry, and an empty
        one with 0.
    """
    checks.tensors(xyz=xyz, center_xyz=center_xyz)
    return ball_query_op(
        checks.real("min_radius", min_radius),
        checks.real("max_radius", max_radius),
        checks.integer("sample_num", sample_num),
        xyz,
        center_xyz,
    )
