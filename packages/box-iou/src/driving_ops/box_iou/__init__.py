"""IoU of rotated boxes, and non-maximum suppression. Submodules are internal."""

from .bev_nms.api import bev_nms
from .iou.api import bev_iou, iou_3d

__version__ = "0.2.0"
__all__ = ["bev_iou", "bev_nms", "iou_3d"]
