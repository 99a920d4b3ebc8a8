"""The public calls, described for the conformance suite."""

from functools import partial

import torch
from scenes import FLAT, crossing_pairs, random_boxes

from driving_ops.box_iou import bev_iou, bev_nms, iou_3d
from driving_ops.box_iou.bev_nms import reference as nms_reference
from driving_ops.box_iou.iou import reference
from driving_ops_testing.sample import Sample


def two_lists(size, columns=slice(None)):
    spread = 2 + size / 50
    a, b = random_boxes(3 + 2 * size, spread), random_boxes(min(size + 8, 40), spread)
    return a[:, columns], b[:, columns]


def aligned_lists(size, columns=slice(None)):
    pairs = crossing_pairs(2 * (3 + 4 * size))
    return tuple(
        boxes[:, columns].unflatten(0, (2, -1)).clone().requires_grad_() for boxes in pairs
    )


def as_loss(iou, **settings):
    """The suite expects the dtype of the inputs, where IoU is at least float32."""

    def call(boxes_a, boxes_b):
        return iou(boxes_a, boxes_b, aligned=True, **settings).to(boxes_a.dtype)

    return call


def detections(size):
    count = 9 + 9 * size
    return random_boxes(count, count**0.5 / 2), torch.rand(count), torch.randint(2, (count,)).int()


def by_group(nms):
    return lambda boxes, scores, groups: nms(boxes, scores, 0.2, groups=groups)


SAMPLES = [
    Sample("bev_iou", bev_iou, reference.bev_iou, partial(two_lists, columns=FLAT), derivatives=0),
    Sample(
        "iou_3d",
        partial(iou_3d, mode="iof", z_origin="center"),
        partial(reference.iou_3d, mode="iof", z_origin="center"),
        two_lists,
        derivatives=0,
    ),
    Sample(
        "bev_iou aligned",
        as_loss(bev_iou),
        as_loss(reference.bev_iou),
        partial(aligned_lists, columns=FLAT),
        derivatives=1,
        onnx=True,
    ),
    Sample(
        "iou_3d aligned",
        as_loss(iou_3d),
        as_loss(reference.iou_3d),
        aligned_lists,
        derivatives=1,
        onnx=True,
    ),
    Sample(
        "bev_nms",
        by_group(bev_nms),
        by_group(nms_reference.bev_nms),
        detections,
        derivatives=0,
        fixed_shape=False,
    ),
]
