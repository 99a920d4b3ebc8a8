"""RoI-aware 3D pooling and points-in-boxes tests. Submodules are internal."""

from .membership.functional import points_in_boxes_all, points_in_boxes_part
from .pool.functional import roiaware_pool3d
from .pool.module import RoIAwarePool3d

__version__ = "0.1.1"
__all__ = ["RoIAwarePool3d", "points_in_boxes_all", "points_in_boxes_part", "roiaware_pool3d"]
