"""Memory on the CPU; launches and waits on an accelerator."""

from functools import partial

import pytest
import torch
from scenes import random_boxes

from driving_ops.box_iou import bev_iou, bev_nms, iou_3d
from driving_ops_testing import memory


@pytest.mark.cpu_only
@pytest.mark.memory
@pytest.mark.parametrize("spread", [0.5, 300])
def test_suppression_takes_memory_linear_in_the_boxes(spread):
    boxes, scores = random_boxes(100_000, spread), torch.rand(100_000)
    # Resident memory is noisy: one reading can be several huge pages too high.
    peak = min(memory.peak_extra_bytes(lambda: bev_nms(boxes, scores, 0.3)) for _ in range(3))
    assert peak < 200 * len(boxes)


def test_only_suppression_waits_for_the_device(device_log):
    boxes, scores = random_boxes(9).requires_grad_(), torch.rand(9)
    bev_iou(boxes, boxes)
    iou_3d(boxes, boxes, aligned=True).sum().backward()
    assert device_log.launches
    assert device_log.synchronisations == []
    bev_nms(boxes, scores, 0.5, groups=torch.arange(9))
    assert len(device_log.synchronisations) == 1


def test_host_calls(backend, host_calls):
    boxes = random_boxes(9).requires_grad_()
    forward, backward, suppression = (3, 5, 8) if backend.kind == "cuda" else (5, 7, 11)
    host_calls(bev_iou, boxes, boxes).assert_within(forward)
    host_calls(partial(iou_3d, aligned=True), boxes, boxes).assert_within(forward, backward)
    host_calls(partial(bev_nms, iou_threshold=0.5), boxes, torch.rand(9)).assert_within(suppression)


def test_no_boxes_launch_nothing(device_log):
    boxes = random_boxes(0).requires_grad_()
    bev_iou(boxes, random_boxes(3))
    iou_3d(boxes, boxes, aligned=True).sum().backward()
    bev_nms(boxes, torch.rand(0), 0.5)
    assert device_log.launches == []
