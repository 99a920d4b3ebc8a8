"""RoI-aware and RoI point pooling, and points-in-boxes tests. Submodules are internal."""

from ._runtime.pickled_paths import keep_old_paths, publish
from .points_in_boxes.api import points_in_boxes_all, points_in_boxes_part
from .roiaware_pool3d.api import RoIAwarePool3d, roiaware_pool3d
from .roipoint_pool3d.api import RoIPointPool3d, roipoint_pool3d

__version__ = "0.3.0"
__all__ = [
    "RoIAwarePool3d",
    "RoIPointPool3d",
    "points_in_boxes_all",
    "points_in_boxes_part",
    "roiaware_pool3d",
    "roipoint_pool3d",
]

publish(__name__, __all__)
keep_old_paths(
    __name__,
    {
        "membership.functional": [points_in_boxes_all, points_in_boxes_part],
        "pool.functional": [roiaware_pool3d],
        "pool.module": [RoIAwarePool3d],
    },
)
