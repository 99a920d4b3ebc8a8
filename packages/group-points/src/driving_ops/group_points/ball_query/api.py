"""The public `ball_query`."""

from typing import SupportsIndex

from torch import Tensor

from .._runtime import checks
from ..clouds import batch_counts
from .function import ball_query_op, stacked_ball_query_op


def ball_query(
    min_radius: float,
    max_radius: float,
    sample_num: SupportsIndex,
    xyz: Tensor,
    center_xyz: Tensor,
    xyz_batch_cnt: Tensor | None = None,
    center_xyz_batch_cnt: Tensor | None = None,
) -> Tensor:
    """Finds the first `sample_num` points, in index order, in a ball around each centre.

    A point at float32 squared distance `d2` is in the ball if `min_radius**2 <= d2 <
    max_radius**2`, or if `d2` is 0. So a point with a NaN or infinite coordinate is in no ball, and
    such a centre's ball is empty. float64 clouds may lie anywhere, as on a map: each is moved near
    zero before it is rounded.

    Args:
        min_radius, max_radius: with `0 <= min_radius < max_radius`; the latter may be infinite.
        sample_num: at least 1; it may exceed `N`.
        xyz: `[B, N, 3]` points, of any float dtype.
        center_xyz: `[B, M, 3]` centres.
        xyz_batch_cnt, center_xyz_batch_cnt: both or neither. With them the clouds are stacked:
            `xyz` is `[N, 3]`, `center_xyz` is `[M, 3]`, and these int32 or int64 `[B]` count each
            cloud's rows.

    Returns:
        int32 `[B, M, sample_num]`. A short row is filled up with its first entry, and an empty
        one with 0. Stacked clouds give `[M, sample_num]`, counted from the start of the centre's
        own cloud, and an empty row is `[-1, 0, 0, ...]`.

    Raises:
        ValueError: on CPU, for counts that are negative or do not sum to the rows.
    """
    checks.tensors(xyz=xyz, center_xyz=center_xyz)
    radii = checks.real("min_radius", min_radius), checks.real("max_radius", max_radius)
    samples = checks.integer("sample_num", sample_num)
    counts = batch_counts(xyz_batch_cnt=xyz_batch_cnt, center_xyz_batch_cnt=center_xyz_batch_cnt)
    if counts is None:
        return ball_query_op(*radii, samples, xyz, center_xyz)
    return stacked_ball_query_op(*radii, samples, xyz, center_xyz, *counts)
