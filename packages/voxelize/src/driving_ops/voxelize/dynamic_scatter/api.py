"""The public `dynamic_scatter`."""

from torch import Tensor

from .._runtime import checks
from .._runtime.reduction import REDUCTIONS
from .function import scatter


def dynamic_scatter(
    feats: Tensor, coors: Tensor, reduce_type: str = "max", return_map: bool = False
) -> tuple[Tensor, ...]:
    """Reduces the features of the points that share a cell, with no cap on their number.

    Args:
        feats: `[N, C]`.
        coors: int32 or int64 `[N, 3]`, or `[N, 4]` with a batch index, in any order of rows. A row
            with a negative entry is dropped and gets zero gradient. The others must fit in int32.
        reduce_type: `"max"`, `"mean"` or `"sum"`. The maximum is NaN if any value is, and its
            gradient goes to the first point that holds it.
        return_map: whether to return each point's voxel as well.

    Returns:
        `voxel_feats` `[M, C]` and int32 `voxel_coors` `[M, 3 or 4]`, in lexicographic order of the
        cells. With `return_map` also int32 `[N]`: each point's row of those, or -1 if dropped.
        Mask those before indexing with it, since -1 would pick the last voxel.
    """
    checks.tensors(feats=feats, coors=coors)
    checks.choice("reduce_type", reduce_type, REDUCTIONS)
    results = scatter(feats, coors, reduce_type, bool(return_map))
    return results if return_map else results[:2]
