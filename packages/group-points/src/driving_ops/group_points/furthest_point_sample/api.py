"""The public sampling call."""

from typing import SupportsIndex

from torch import Tensor

from .._runtime import checks
from .function import sample_op


def furthest_point_sample(points_xyz: Tensor, num_points: SupportsIndex) -> Tensor:
    """Picks well-spread points: first point 0, then always the one furthest from all picks so far.

    The result is exact, with squared distances in float32, and a tie goes to the lowest index.
    After point 0, no point with a NaN or infinite coordinate is picked, nor one that coincides with
    a pick. When none is left the remaining picks are 0.

    Args:
        points_xyz: `[B, N, 3]`, of any float dtype.
        num_points: how many to pick from each cloud; it may exceed `N`.

    Returns:
        int32 `[B, num_points]`.
    """
    checks.tensors(points_xyz=points_xyz)
    return sample_op(points_xyz, checks.integer("num_points", num_points))
