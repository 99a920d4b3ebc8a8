"""Target assignment, an IoU loss and suppression, at the sizes of detectors on KITTI."""

from collections.abc import Callable
from functools import partial

import peers
import torch
from torch import Tensor

from driving_ops.box_iou import bev_iou, bev_nms, iou_3d
from driving_ops_testing.bench.case import Case, Workload

CAR = (3.9, 1.6, 1.56)


def _proposals(workload: Workload, count: int) -> Tensor:
    boxes = workload.scans.proposals(count)
    if workload.skewed:
        boxes[:, :2] = workload.scans.boxes[0, :2] + 0.2 * torch.randn(count, 2)
    return boxes


def _cars(x: Tensor, y: Tensor, yaw: Tensor) -> Tensor:
    return torch.stack([x, y, *(torch.full_like(x, value) for value in (-1.78, *CAR)), yaw], 1)


def _anchors(workload: Workload) -> tuple[Tensor, ...]:
    """Two yaws in each cell of SECOND's 176 x 200 map, and 30 objects."""
    x, y = torch.linspace(0.2, 70.2, 176 * workload.scale), torch.linspace(-39.8, 39.8, 200)
    cells = torch.cartesian_prod(x, y, torch.tensor([0, 1.57]))
    return _cars(*cells.unbind(1)), _proposals(workload, 30)


def _predictions(workload: Workload) -> tuple[Tensor, ...]:
    targets = _proposals(workload, 4096 * workload.scale)
    # Turned well apart: float32 leaves the crossing of nearly parallel edges uncertain.
    error = 0.1 * torch.randn_like(targets) + torch.tensor([0, 0, 0, 0, 0, 0, 0.6])
    return (targets + error).requires_grad_(), targets


def _scattered(workload: Workload) -> Tensor:
    """A dense head's output: 4,096 boxes on each 100 m square."""
    x, y, turn = torch.rand(3, 4096 * workload.scale)
    side = 1 if workload.skewed else 100 * workload.scale**0.5
    return _cars(x * side, y * side, turn * 6.28)


def _suppression(
    name: str, make: Callable[[Workload], Tensor], threshold: float, most: int
) -> Case:
    def scored(workload: Workload) -> tuple[Tensor, ...]:
        boxes = make(workload)
        return boxes, torch.rand(len(boxes))

    return Case(
        name=f"bev_nms {name}",
        make=scored,
        ours=partial(bev_nms, iou_threshold=threshold, max_kept=most),
        plain={"blocks": partial(peers.bev_nms, iou_threshold=threshold, max_kept=most)},
        tiny=lambda: (torch.ones(4, 7), torch.rand(4)),
        awkward={"5% 10 km wide": _some_huge},
    )


def _some_huge(boxes: Tensor, scores: Tensor) -> tuple[Tensor, ...]:
    mixed = boxes.clone()
    mixed[::20, 3:5] = 1e4
    return mixed, scores


def _two_boxes() -> tuple[Tensor, ...]:
    return torch.ones(2, 7), torch.ones(2, 7)


CASES = [
    Case(
        name="bev_iou PointRCNN proposals",
        make=lambda load: (_proposals(load, 512 * load.scale), _proposals(load, 128)),
        ours=bev_iou,
        plain={"near pairs": peers.bev_iou},
        tiny=_two_boxes,
    ),
    Case(
        name="bev_iou SECOND anchors",
        make=_anchors,
        ours=bev_iou,
        plain={"near pairs": peers.bev_iou},
        tiny=_two_boxes,
    ),
    Case(
        name="iou_3d aligned loss",
        make=_predictions,
        ours=partial(iou_3d, aligned=True),
        plain={"autograd": peers.aligned_iou_3d},
        tiny=_two_boxes,
    ),
    _suppression("PointRCNN", lambda load: _proposals(load, 9000 * load.scale), 0.8, 512),
    _suppression("scattered", _scattered, 0.2, 10**6),
]
