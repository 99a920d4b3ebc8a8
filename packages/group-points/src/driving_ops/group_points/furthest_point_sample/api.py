"""The public sampling calls."""

from typing import SupportsIndex

from torch import Tensor

from .._runtime import checks
from .function import sample_op, sample_with_dist_op


def furthest_point_sample(points_xyz: Tensor, num_points: SupportsIndex) -> Tensor:
    """Picks well-spread points: the first, then always the one furthest from all picks so far.

    The result is exact, with squared distances in float32, and a tie goes to the lowest index.
    float64 clouds may lie anywhere, as on a map: each is moved near zero before it is rounded.

    Points with a NaN or infinite coordinate are passed over, so sampling starts at the first finite
    one. So are points that coincide with a pick. When none is left, the remaining picks repeat the
    first. A cloud with no finite point gives 0.

    Args:
        points_xyz: `[B, N, 3]`, of any float dtype.
        num_points: how many to pick from each cloud; it may exceed `N`.

    Returns:
        int32 `[B, num_points]`.
    """
    checks.tensors(points_xyz=points_xyz)
    return sample_op(points_xyz, checks.integer("num_points", num_points))


def furthest_point_sample_with_dist(points_dist: Tensor, num_points: SupportsIndex) -> Tensor:
    """`furthest_point_sample` by any measure of distance, such as one between features.

    Distances are compared in float32, and a NaN is ignored. A point whose distance from itself is
    NaN is passed over, also as the first pick. When no point is at a positive distance from all
    picks, the remaining picks repeat the first.

    Args:
        points_dist: `[B, N, N]`, of any float dtype. Row `i` has the distances from point `i`.
        num_points: how many to pick from each cloud; it may exceed `N`.

    Returns:
        int32 `[B, num_points]`.
    """
    checks.tensors(points_dist=points_dist)
    return sample_with_dist_op(points_dist, checks.integer("num_points", num_points))
