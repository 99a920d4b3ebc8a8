"""Bird's-eye-view pooling and the lift-splat view transform. Submodules are internal."""

from .frustum.functional import frustum_points
from .plan.functional import plan_splat
from .plan.splat_plan import SplatPlan
from .planned.functional import splat
from .ranked.functional import bev_pool_v2, bev_pool_v3
from .rows.functional import bev_pool

__version__ = "0.1.1"
__all__ = [
    "SplatPlan",
    "bev_pool",
    "bev_pool_v2",
    "bev_pool_v3",
    "frustum_points",
    "plan_splat",
    "splat",
]
