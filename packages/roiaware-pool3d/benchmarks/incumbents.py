"""RoI pooling and point-in-box tests as OpenPCDet, mmcv and DrivingSDK ship them."""

from functools import partial

from torch import Tensor

from driving_ops.roiaware_pool3d import (
    points_in_boxes_all,
    points_in_boxes_part,
    roiaware_pool3d,
    roipoint_pool3d,
)
from driving_ops_testing.bench.incumbent import (
    Arguments,
    Incumbent,
    mmcv_ops,
    mx_driving,
    openpcdet,
    with_z_origin,
)
from driving_ops_testing.bench.timing import Call

_pcdet_roiaware = partial(openpcdet, "roiaware_pool3d.roiaware_pool3d_utils")
_pcdet_roipoint = partial(openpcdet, "roipoint_pool3d.roipoint_pool3d_utils")


def _pooled(z_origin: str, call: Arguments) -> tuple[Tensor, Tensor, Tensor]:
    return with_z_origin(z_origin, call.rois, call), call.pts.contiguous(), call.pts_feature


def _tested(z_origin: str, call: Arguments) -> tuple[Tensor, Tensor]:
    return call.points.contiguous(), with_z_origin(z_origin, call.boxes, call)


def _pcdet_pool(call: Arguments) -> Call:
    layer = _pcdet_roiaware().RoIAwarePool3d(call.out_size, call.max_pts_per_voxel)
    return partial(layer, *_pooled("center", call), call.mode)


def _mmcv_pool(call: Arguments) -> Call:
    layer = mmcv_ops().RoIAwarePool3d(call.out_size, call.max_pts_per_voxel, call.mode)
    return partial(layer, *_pooled("bottom", call))


def _mx_pool(call: Arguments) -> Call:
    # It is documented for up to 100 boxes and 1,000 points; the check of its answer will tell.
    settings = call.out_size, call.max_pts_per_voxel, ["max", "avg"].index(call.mode)
    rois, pts, features = _pooled("bottom", call)
    # Its Function hands save_for_backward numbers, which torch refuses once a gradient is due.
    return partial(mx_driving().roiaware_pool3d, rois, pts, features.detach(), *settings)


def _sampled(z_origin: str, call: Arguments) -> tuple[Tensor, Tensor, Tensor]:
    """None of the three has a backward pass."""
    points, boxes = _tested(z_origin, call)
    return points.detach(), call.point_features.detach(), boxes


def _pcdet_points(call: Arguments) -> Call:
    layer = _pcdet_roipoint().RoIPointPool3d(call.num_sampled_points, (0, 0, 0))
    points, features, boxes = _sampled("center", call)
    boxes[..., 3:5] -= 2e-5  # its margin: one point more would shift the rest of a box's rows
    return partial(layer, points, features, boxes)


def _mmcv_points(call: Arguments) -> Call:
    return partial(mmcv_ops().RoIPointPool3d(call.num_sampled_points), *_sampled("bottom", call))


def _mx_points(call: Arguments) -> Call:
    return partial(mx_driving().roipoint_pool3d, call.num_sampled_points, *_sampled("bottom", call))


def _pcdet_part(call: Arguments) -> Call:
    return partial(_pcdet_roiaware().points_in_boxes_gpu, *_tested("center", call))


def _mmcv_part(call: Arguments) -> Call:
    return partial(mmcv_ops().points_in_boxes_part, *_tested("bottom", call))


def _mx_part(call: Arguments) -> Call:
    return partial(mx_driving().points_in_box, *reversed(_tested("center", call)))


def _from_one(call: Arguments, first_box: Tensor) -> Tensor:
    """Zero then stands for the many points in no box, which the comparison leaves out."""
    return first_box + 1


def _mmcv_all(call: Arguments) -> Call:
    return partial(mmcv_ops().points_in_boxes_all, *_tested("bottom", call))


def _mx_all(call: Arguments) -> Call:
    return partial(mx_driving().points_in_boxes_all, *reversed(_tested("bottom", call)))


INCUMBENTS = [
    Incumbent("OpenPCDet", ["cuda"], roiaware_pool3d, _pcdet_pool),
    Incumbent("mmcv", ["cuda"], roiaware_pool3d, _mmcv_pool),
    Incumbent("mx_driving", ["npu"], roiaware_pool3d, _mx_pool),
    Incumbent("OpenPCDet", ["cuda"], roipoint_pool3d, _pcdet_points),
    Incumbent("mmcv", ["cuda"], roipoint_pool3d, _mmcv_points),
    Incumbent("mx_driving", ["npu"], roipoint_pool3d, _mx_points),
    Incumbent("OpenPCDet", ["cuda"], points_in_boxes_part, _pcdet_part, _from_one),
    Incumbent("mmcv", ["cuda"], points_in_boxes_part, _mmcv_part, _from_one),
    Incumbent("mx_driving", ["npu"], points_in_boxes_part, _mx_part, _from_one),
    Incumbent("mmcv", ["cuda"], points_in_boxes_all, _mmcv_all),
    Incumbent("mx_driving", ["npu"], points_in_boxes_all, _mx_all),
]
