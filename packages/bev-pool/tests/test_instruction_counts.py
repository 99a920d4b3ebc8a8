"""What each op runs on an NPU, for one camera of BEVDet.

A limit is (vector instructions, accesses to single elements, waits) for each point. The accesses
are those of gathers: a row's index, a weight, or a step of the bisection for a cell's offset.
"""

import pytest
import torch
from scenes import lifted

from driving_ops.bev_pool import (
    bev_pool,
    bev_pool_v2,
    bev_pool_v3,
    frustum_points,
    plan_splat,
    splat,
)
from driving_ops_testing.emulation.state import STATE
from driving_ops_testing.scans import simulated_scans

BEVDET = [0.8, 0.8, 20], [-51.2, -51.2, -10, 51.2, 51.2, 10]
SHAPE = 1, 1, 128, 128, 80


@pytest.fixture(scope="module")
def points():
    return simulated_scans().frustum(16, 44)[:, :1].contiguous()


@pytest.mark.parametrize(
    ("name", "forward", "backward"),
    [
        ("bev_pool", (3.0, 7.7, 0.28), (0.85, 1.3, 0.12)),
        ("bev_pool_v2", (3.5, 6.7, 0.3), (8.0, 40, 0.46)),
        ("bev_pool_v3", (3.4, 11.7, 0.28), (7.5, 29, 0.43)),
        ("splat", (3.4, 7.7, 0.28), (2.3, 2.0, 0.26)),
    ],
)
def test_pooling(instructions, points, name, forward, backward):
    """For each point that lies in the grid."""
    with STATE.changed(cpu_kernels=True):
        plan = plan_splat(points, *BEVDET)
        cells, by_depth, by_pixel, *intervals = plan.ranks()
    depth, feat = lifted(points.shape[:5], SHAPE[4])
    rows = torch.ones(len(cells), SHAPE[4], requires_grad=True)
    geom_feat = torch.stack([cells // 128, cells % 128, cells * 0, cells * 0], 1)
    calls = {
        "bev_pool": (bev_pool, rows, geom_feat, *SHAPE[:4]),
        "bev_pool_v2": (bev_pool_v2, depth, feat, by_depth, by_pixel, cells, SHAPE, *intervals),
        "bev_pool_v3": (bev_pool_v3, depth, feat, by_depth, by_pixel, cells, SHAPE),
        "splat": (splat, depth, feat, plan),
    }
    counts = instructions(*calls[name])
    counts.forward.assert_within(len(cells), *forward)
    counts.backward.assert_within(len(cells), *backward)


def test_plan_splat(instructions, points):
    counts = instructions(plan_splat, points, *BEVDET)
    counts.forward.assert_within(points.shape[:5].numel(), 0.34, 2.0, 0.035)


@pytest.mark.parametrize(
    ("augmented", "limits"), [(False, (0.19, 0.052, 0.017)), (True, (0.35, 0.063, 0.017))]
)
def test_frustum_points(instructions, augmented, limits):
    """Its gradients are torch calls."""
    rig = torch.eye(3)[None, None], torch.eye(4)[None, None], torch.arange(1.0, 60)
    augmentation = (rig[0], torch.zeros(1, 1, 3)) if augmented else ()
    counts = instructions(frustum_points, *rig, (256, 704), (16, 44), *augmentation)
    counts.forward.assert_within(59 * 16 * 44, *limits)
