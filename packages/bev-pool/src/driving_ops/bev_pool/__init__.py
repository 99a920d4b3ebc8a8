"""Bird's-eye-view pooling and the lift-splat view transform. Submodules are internal."""

from ._runtime.pickled_paths import keep_old_paths, publish
from .bev_pool.api import bev_pool
from .bev_pool_v2.api import bev_pool_v2, bev_pool_v3
from .frustum_points.api import frustum_points
from .plan_splat.api import plan_splat
from .plan_splat.splat_plan import SplatPlan
from .splat.api import splat

__version__ = "0.3.0"
__all__ = [
    "SplatPlan",
    "bev_pool",
    "bev_pool_v2",
    "bev_pool_v3",
    "frustum_points",
    "plan_splat",
    "splat",
]

publish(__name__, __all__)
keep_old_paths(
    __name__,
    {
        "frustum.functional": [frustum_points],
        "plan.functional": [plan_splat],
        "planned.functional": [splat],
        "ranked.functional": [bev_pool_v2, bev_pool_v3],
        "rows.functional": [bev_pool],
    },
)
