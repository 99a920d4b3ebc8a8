"""Rotated IoU and suppression as OpenPCDet, mmcv and DrivingSDK ship them."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from driving_ops.box_iou import bev_iou, bev_nms, iou_3d
from driving_ops_testing.bench.incumbent import (
    Arguments,
    Incumbent,
    mmcv_ops,
    mx_driving,
    openpcdet,
    require,
    with_z_origin,
)
from driving_ops_testing.bench.timing import Call

_pcdet_ops = partial(openpcdet, "iou3d_nms.iou3d_nms_utils")

# Their overlaps count corners up to a centimetre outside a box.
_Inexact = partial(Incumbent, tolerance=0.02)


def _pairwise(call: Arguments) -> tuple[Tensor, Tensor]:
    require(call.mode == "iou" and not call.aligned, "such mode here")
    return call.boxes_a, call.boxes_b


def _pcdet_pairs(call: Arguments) -> Call:
    return partial(_pcdet_ops().boxes_iou_bev, *_pairwise(call))


def _mmcv_pairs(call: Arguments) -> Call:
    flat = [boxes[:, [0, 1, 3, 4, 6]] for boxes in _pairwise(call)]
    return partial(mmcv_ops().box_iou_rotated, *flat)


def _mx_pairs(call: Arguments) -> Call:
    return partial(mx_driving().boxes_iou_bev, *_pairwise(call))


def _aligned(call: Arguments) -> list[Tensor]:
    require(call.mode == "iou" and call.aligned, "such mode here")
    return [with_z_origin("center", boxes, call) for boxes in (call.boxes_a, call.boxes_b)]


def _pcdet_aligned(call: Arguments) -> Call:
    """Its overlap has no gradient."""
    return partial(_pcdet_ops().boxes_aligned_iou3d_gpu, *map(Tensor.detach, _aligned(call)))


def _mmcv_aligned(call: Arguments) -> Call:
    return partial(mmcv_ops().diff_iou_rotated_3d, *(boxes[None] for boxes in _aligned(call)))


def _flat(call: Arguments, ious: Tensor) -> Tensor:
    return ious.flatten()


def _suppressing(function: Callable[..., Tensor], call: Arguments) -> Call:
    require(call.rotated and call.groups is None, "such mode here")
    return lambda: function(call.boxes, call.scores, call.iou_threshold)[: call.max_kept]


def _pcdet_nms(call: Arguments) -> Call:
    nms_gpu = _pcdet_ops().nms_gpu
    return _suppressing(lambda *arguments: nms_gpu(*arguments)[0], call)


def _mmcv_nms(call: Arguments) -> Call:
    return _suppressing(mmcv_ops().nms3d, call)


def _mx_nms(call: Arguments) -> Call:
    return _suppressing(mx_driving().nms3d, call)


def _number_and_rank(call: Arguments, kept: Tensor) -> tuple[Tensor, Tensor]:
    """One overlap at the threshold changes which boxes are kept, but hardly these two."""
    ranks = call.scores.cpu().argsort(descending=True).argsort()[kept.cpu()]
    return torch.tensor(float(len(kept))), ranks.float().mean()


INCUMBENTS = [
    _Inexact("OpenPCDet", ["cuda"], bev_iou, _pcdet_pairs),
    _Inexact("mmcv", ["cuda", "cpu"], bev_iou, _mmcv_pairs),
    _Inexact("mx_driving", ["npu"], bev_iou, _mx_pairs),
    _Inexact("OpenPCDet", ["cuda"], iou_3d, _pcdet_aligned, _flat),
    _Inexact("mmcv", ["cuda"], iou_3d, _mmcv_aligned, _flat),
    _Inexact("OpenPCDet", ["cuda"], bev_nms, _pcdet_nms, _number_and_rank),
    _Inexact("mmcv", ["cuda"], bev_nms, _mmcv_nms, _number_and_rank),
    _Inexact("mx_driving", ["npu"], bev_nms, _mx_nms, _number_and_rank),
]
