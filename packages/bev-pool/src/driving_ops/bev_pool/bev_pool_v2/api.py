"""The public `bev_pool_v2` and `bev_pool_v3`."""

from torch import Tensor

from .._runtime import checks
from .._runtime.checks import Numbers
from ..arguments import check_extent, promoted
from ..bev_pool.api import bev_pool
from .function import pool_ranks


def bev_pool_v2(
    depth: Tensor,
    feat: Tensor,
    ranks_depth: Tensor,
    ranks_feat: Tensor,
    ranks_bev: Tensor,
    bev_feat_shape: Numbers,
    interval_starts: Tensor,
    interval_lengths: Tensor,
) -> Tensor:
    """Pools depth-weighted features by intervals into a `[B, C, D, H, W]` map, as BEVDet does.

    An interval adds `depth.flatten()[ranks_depth[i]] * feat.flatten(0, 3)[ranks_feat[i]]`, for each
    of its `i`, to the flat cell `ranks_bev[start]`. Intervals may come in any order, overlap and
    share a cell. One whose length is not positive, or whose cell is outside the grid, is skipped.

    Args:
        depth: `[B, N, depths, h, w]` weights.
        feat: `[B, N, h, w, C]` features. The result has the promoted dtype of the two.
        ranks_depth, ranks_feat, ranks_bev: int32 or int64 `[P]`.
        bev_feat_shape: `(B, D, H, W, C)`.
        interval_starts, interval_lengths: int32 or int64 `[K]`.

    Raises:
        IndexError: on CPU, if an interval or a pooled rank points outside what it reads. An
            accelerator gives NaN in that cell, and skips an interval whose start is outside.
    """
    checks.tensors(
        depth=depth, feat=feat, interval_starts=interval_starts, interval_lengths=interval_lengths
    )
    checks.tensors(ranks_depth=ranks_depth, ranks_feat=ranks_feat, ranks_bev=ranks_bev)
    shape = checks.integers("bev_feat_shape", bev_feat_shape, 5)
    depth, feat = promoted(depth, feat)
    return pool_ranks(
        depth, feat, ranks_depth, ranks_feat, ranks_bev, interval_starts, interval_lengths, shape
    )


def bev_pool_v3(
    depth: Tensor | None,
    feat: Tensor,
    ranks_depth: Tensor | None,
    ranks_feat: Tensor | None,
    ranks_bev: Tensor,
    bev_feat_shape: Numbers,
) -> Tensor:
    """`bev_pool_v2` without intervals, as in DrivingSDK: point `i` goes to `ranks_bev[i]`.

    Points may come in any order. With `depth`, `ranks_depth` and `ranks_feat` all `None`, this is
    `bev_pool` on the rows of `feat` `[..., C]`, and `ranks_bev` is `[N, 4]`.
    """
    checks.tensors(feat=feat, ranks_bev=ranks_bev)
    shape = checks.integers("bev_feat_shape", bev_feat_shape, 5)
    if depth is not None and ranks_depth is not None and ranks_feat is not None:
        checks.tensors(depth=depth, ranks_depth=ranks_depth, ranks_feat=ranks_feat)
        depth, feat = promoted(depth, feat)
        return pool_ranks(depth, feat, ranks_depth, ranks_feat, ranks_bev, None, None, shape)
    given = {"depth": depth, "ranks_depth": ranks_depth, "ranks_feat": ranks_feat}
    missing = [name for name, value in given.items() if value is None]
    if len(missing) < len(given):
        raise ValueError(
            "depth, ranks_depth and ranks_feat must be all None or all tensors, "
            f"got None for {missing}"
        )
    B, D, H, W, C = shape
    check_extent("all but the last size of feat", feat.shape[:-1])  # before flattening copies it
    rows = feat.flatten(0, -2) if feat.ndim > 2 else feat
    checks.index_dtype("ranks_bev", ranks_bev)
    checks.shapes(("the rows of feat", rows, ("N", C)), ("ranks_bev", ranks_bev, ("N", 4)))
    return bev_pool(rows, ranks_bev, B, D, H, W)
