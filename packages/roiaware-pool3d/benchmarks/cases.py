"""Part-A2's second stage on KITTI: 128 proposals, 16,384 points and a 14 x 14 x 14 grid."""

from functools import partial

import peers
import torch
from torch import Tensor

from driving_ops.roiaware_pool3d import (
    points_in_boxes_all,
    points_in_boxes_part,
    roiaware_pool3d,
    roipoint_pool3d,
)
from driving_ops_testing.bench.case import Case, Workload


def _scene(workload: Workload) -> tuple[Tensor, Tensor]:
    rois = workload.scans.proposals(128)
    pts = workload.scans.front[:16384, :3].repeat(workload.scale, 1)
    if workload.skewed:
        rois = rois[:1].repeat(128, 1)
        pts = (rois[0, :3] + 0.3).expand_as(pts).contiguous()
    elif workload.scale > 1:
        pts += 0.02 * torch.randn_like(pts)
    return rois, pts


def _with_stray(boxes: Tensor) -> Tensor:
    boxes = boxes.clone()
    boxes[..., 0, :2] += 1e6
    return boxes


def _pooling(mode: str, channels: int) -> Case:
    def make(workload: Workload) -> tuple[Tensor, ...]:
        rois, pts = _scene(workload)
        return rois, pts, torch.randn(len(pts), channels, requires_grad=True)

    return Case(
        name=f"roiaware_pool3d Part-A2 {mode} C={channels}",
        make=make,
        ours=partial(roiaware_pool3d, out_size=14, max_pts_per_voxel=128, mode=mode),
        plain={
            "embedding_bag": partial(
                peers.roiaware_pool3d, out_size=14, max_pts_per_voxel=128, mode=mode
            )
        },
        tiny=lambda: (torch.ones(1, 7), torch.rand(8, 3) + 0.5, torch.ones(8, 1)),
        awkward={"one stray box": lambda rois, *points: (_with_stray(rois), *points)},
    )


def _batch(workload: Workload) -> tuple[Tensor, ...]:
    rois, pts = _scene(workload)
    return pts[None], rois[None]


def _with_features(workload: Workload) -> tuple[Tensor, ...]:
    """PointRCNN pools a score, a depth and 128 channels."""
    points, boxes = _batch(workload)
    return points, torch.randn(*points.shape[:2], 130, requires_grad=True), boxes


CASES = [
    _pooling("max", 16),
    _pooling("avg", 4),
    Case(
        name="roipoint_pool3d PointRCNN",
        make=_with_features,
        ours=partial(roipoint_pool3d, num_sampled_points=512),
        plain={"index_select": partial(peers.roipoint_pool3d, num_sampled_points=512)},
        tiny=lambda: (torch.rand(1, 8, 3) + 0.5, torch.ones(1, 8, 1), torch.ones(1, 1, 7)),
    ),
    *(
        Case(
            name=f"{ours.__name__} KITTI",
            make=_batch,
            ours=ours,
            plain={"all pairs": plain},
            tiny=lambda: (torch.rand(1, 8, 3) + 0.5, torch.ones(1, 2, 7)),
            awkward={"one stray box": lambda points, boxes: (points, _with_stray(boxes))},
        )
        for ours, plain in (
            (points_in_boxes_part, peers.points_in_boxes_part),
            (points_in_boxes_all, peers.points_in_boxes_all),
        )
    ),
]
