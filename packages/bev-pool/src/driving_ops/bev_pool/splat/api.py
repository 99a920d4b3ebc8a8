"""The public `splat`."""

from torch import Tensor

from .._runtime import checks
from ..arguments import promoted
from ..plan_splat.splat_plan import SplatPlan, check_plan
from . import function


def splat(depth: Tensor, feat: Tensor, plan: SplatPlan) -> Tensor:
    """Adds `depth * feat` for every frustum point to its cell of a `[B, C, Z, Y, X]` map.

    Neither pass sorts, waits for the device or stores the product.

    Args:
        depth: `[B, N, depths, h, w]` weights.
        feat: `[B, N, h, w, C]` features. The result has the promoted dtype of the two.
        plan: from `plan_splat` on points of the same `[B, N, depths, h, w]`, on the same device.
    """
    checks.tensors(depth=depth, feat=feat)
    check_plan("plan", plan)
    device = plan._point_cells.device
    if device != depth.device:
        raise ValueError(f"plan must be on the device of depth, {depth.device}, got {device}")
    depth, feat = promoted(depth, feat)
    return function.splat(depth, feat, *plan._tables, plan._grid)
