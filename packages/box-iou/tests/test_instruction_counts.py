"""An NPU measures whole tiles of boxes with vector instructions, never a box at a time."""

from functools import partial

import pytest
import torch
from scenes import crossing_pairs, random_boxes

from driving_ops.box_iou import bev_iou, bev_nms, iou_3d
from driving_ops.box_iou.bev_nms.tiling import BLOCK_BOXES

both_ious = pytest.mark.parametrize("iou", [bev_iou, iou_3d])


@both_ious
def test_all_pairs(instructions, iou):
    counts = instructions(iou, random_boxes(128), random_boxes(128))
    counts.forward.assert_within(128 * 128, vector=0.5, scalars=0.035, waits=0.0045)


@both_ious
def test_aligned_pairs(instructions, iou):
    a, b = (boxes.requires_grad_() for boxes in crossing_pairs(2048))
    counts = instructions(partial(iou, aligned=True), a, b)
    counts.forward.assert_within(2048, vector=0.95, scalars=0.07, waits=0.009)
    counts.backward.assert_within(2048, vector=3.4, scalars=0.29, waits=0.05)


@pytest.mark.parametrize(
    ("count", "settings", "limits"),
    [
        (BLOCK_BOXES + 256, {}, {"vector": 0.45, "scalars": 0.034, "waits": 0.005}),
        (512, {"rotated": False}, {"vector": 0.31, "scalars": 0.043, "waits": 0.01}),
        (
            512,
            {"groups": torch.arange(512) % 3},
            {"vector": 0.65, "scalars": 0.063, "waits": 0.018},
        ),
    ],
    ids=["two blocks", "unrotated", "groups"],
)
def test_suppression(instructions, count, settings, limits):
    suppress = partial(bev_nms, iou_threshold=0.2, **settings)
    counts = instructions(suppress, random_boxes(count, 20), torch.rand(count))
    counts.forward.assert_within(count * (count - 1) // 2, **limits)
