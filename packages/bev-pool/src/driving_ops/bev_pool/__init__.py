"""Bird's-eye-view pooling and the lift-splat view transform. Submodules are internal."""

from .frustum_points.api import frustum_points
from .plan_splat.api import plan_splat
from .plan_splat.splat_plan import SplatPlan
from .splat.api import splat
from .bev_pool_v2.api import bev_pool_v2, bev_pool_v3
from .bev_pool.api import bev_pool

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
