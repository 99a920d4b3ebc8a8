"""An NPU tests tiles of points with vector instructions, and moves features as whole rows."""

from functools import partial

import pytest
import torch

from driving_ops.roiaware_pool3d import (
    points_in_boxes_all,
    points_in_boxes_part,
    roiaware_pool3d,
    roipoint_pool3d,
)
from driving_ops_testing.scans import simulated_scans

POINTS, BOXES = 8192, 32
PAIRS = POINTS * BOXES


@pytest.fixture
def street():
    """Points in the order of a scan, and proposals about its cars."""
    scans = simulated_scans()
    return scans.front[: 2 * POINTS : 2, :3], scans.proposals(BOXES)


@pytest.mark.parametrize("call", [points_in_boxes_part, points_in_boxes_all])
def test_points_in_boxes(instructions, street, call):
    counts = instructions(call, *(part[None] for part in street))
    counts.forward.assert_within(PAIRS, vector=0.03, scalars=0.003, waits=0.002)


def pooling_counts(instructions, street, mode, channels):
    points, rois = street
    pool = partial(roiaware_pool3d, out_size=14, max_pts_per_voxel=128, mode=mode)
    return instructions(pool, rois, points, torch.randn(POINTS, channels, requires_grad=True))


def test_maximum(instructions, street):
    counts = pooling_counts(instructions, street, "max", channels=16)
    counts.forward.assert_within(PAIRS, vector=1.12, scalars=1.4, waits=0.05)
    counts.backward.assert_within(PAIRS, vector=1.18, scalars=1.67, waits=0.053)


def test_average(instructions, street):
    counts = pooling_counts(instructions, street, "avg", channels=4)
    counts.forward.assert_within(PAIRS, vector=0.68, scalars=1.34, waits=0.044)
    counts.backward.assert_within(PAIRS, vector=0.3, scalars=1.7, waits=0.0085)


def test_point_pooling(instructions, street):
    (points, boxes), samples = street, 512
    features = torch.randn(1, POINTS, 130, requires_grad=True)
    pool = partial(roipoint_pool3d, num_sampled_points=samples)
    counts = instructions(pool, points[None], features, boxes[None])
    counts.forward.assert_within(BOXES * samples, vector=2.8, scalars=5.2, waits=0.29)
    counts.backward.assert_within(BOXES * samples, vector=9.1, scalars=21.5, waits=0.69)
