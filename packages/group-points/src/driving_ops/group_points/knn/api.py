"""The public `knn` and `three_nn`."""

from typing import SupportsIndex

from torch import Tensor

from .._runtime import checks
from .function import knn_op, three_nn_op


def knn(
    k: SupportsIndex, xyz: Tensor, center_xyz: Tensor | None = None, transposed: bool = False
) -> Tensor:
    """Finds the `k` points nearest to each centre, nearest first; ties go to the lowest index.

    Squared distances are in float32, and only a finite one counts. So a point with a NaN or
    infinite coordinate is nobody's neighbour, and such a centre has none. float64 clouds may lie
    anywhere, as on a map: each is moved near zero before it is rounded.

    Args:
        k: at least 1; it may exceed `N`.
        xyz: `[B, N, 3]` points, of any float dtype.
        center_xyz: `[B, M, 3]` centres, or None for the points themselves.
        transposed: the two are given as `[B, 3, N]` and `[B, 3, M]`.

    Returns:
        int32 `[B, k, M]`, with 0 once a centre's neighbours run out.
    """
    center_xyz = xyz if center_xyz is None else center_xyz
    checks.tensors(xyz=xyz, center_xyz=center_xyz)
    if transposed:
        checks.shapes(("xyz", xyz, ("B", 3, "N")), ("center_xyz", center_xyz, ("B", 3, "M")))
        xyz, center_xyz = xyz.transpose(1, 2), center_xyz.transpose(1, 2)
    return knn_op(checks.integer("k", k), xyz, center_xyz)


def three_nn(target: Tensor, source: Tensor) -> tuple[Tensor, Tensor]:
    """Finds the three source points nearest to each target, as `knn` does, and their distances.

    Args:
        target: `[B, N, 3]`, of any float dtype.
        source: `[B, M, 3]`.

    Returns:
        The float32 Euclidean distances, which have no gradient, and the int32 indices. Both are
        `[B, N, 3]`, nearest first, and hold infinity and 0 once a target's neighbours run out.
    """
    checks.tensors(target=target, source=source)
    return three_nn_op(target, source)
