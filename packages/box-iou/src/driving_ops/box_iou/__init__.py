"""IoU of rotated boxes, and non-maximum suppression. Submodules are internal."""

from ._runtime.pickled_paths import publish
from .bev_nms.api import bev_nms
from .iou.api import bev_iou, iou_3d

__version__ = "0.2.0"
__all__ = ["bev_iou", "bev_nms", "iou_3d"]

publish(__name__, __all__)
