"""RoI-aware 3D pooling and points-in-boxes tests. Submodules are internal."""

from .points_in_boxes.api import points_in_boxes_all, points_in_boxes_part
from .roiaware_pool3d.api import roiaware_pool3d
from .roiaware_pool3d.module import RoIAwarePool3d

__version__ = "0.1.1"
__all__ = ["RoIAwarePool3d", "points_in_boxes_all", "points_in_boxes_part", "roiaware_pool3d"]
