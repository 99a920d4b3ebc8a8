"""The public `bev_pool`."""

from typing import SupportsIndex

from torch import Tensor

from .._runtime import checks
from . import function


def bev_pool(
    feat: Tensor,
    geom_feat: Tensor,
    B: SupportsIndex,
    D: SupportsIndex,
    H: SupportsIndex,
    W: SupportsIndex,
) -> Tensor:
    """Sums feature rows into the cells of a `[B, C, D, H, W]` map, as BEVFusion does.

    A row outside the grid is dropped and gets a zero gradient. Empty cells are zero.

    Args:
        feat: `[N, C]` features.
        geom_feat: int32 or int64 `[N, 4]`, each row's cell as (h, w, d, b), in any order.
        B, D, H, W: the grid, of at most 2^31 - 1 cells.
    """
    checks.tensors(feat=feat, geom_feat=geom_feat)
    return function.bev_pool(
        feat,
        geom_feat,
        checks.integer("B", B),
        checks.integer("D", D),
        checks.integer("H", H),
        checks.integer("W", W),
    )
