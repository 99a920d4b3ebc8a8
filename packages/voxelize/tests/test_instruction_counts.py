"""What the kernels run for each point on a simulated NPU. Sorts and other torch calls are extra."""

import pytest
import torch
from clouds import CENTER_POINT, POINT_PILLARS, cloud

from driving_ops import voxelize

POINTS = 3072
GRID = CENTER_POINT[:2]
# Limits are (vector, scalars, waits).
POINT_GRADIENTS = 0.46, 1.25, 0.08


def scan(features=5, model=CENTER_POINT):
    """About three points to a voxel."""
    return cloud(POINTS // 3, features, model)[torch.randint(POINTS // 3, (POINTS,))]


def assert_within(counts, forward, backward=None):
    for found, limits in zip(counts, (forward, backward), strict=True):
        if limits is not None:
            found.assert_within(POINTS, *limits)


@pytest.mark.parametrize("features", [3, 4, 5])
@pytest.mark.parametrize("locate", [voxelize.dynamic_voxelize, voxelize.point_to_voxel])
def test_locating_points(instructions, locate, features):
    assert_within(instructions(lambda x: locate(x, *GRID), scan(features)), (0.24, 0.03, 0.014))


def test_voxel_to_point(instructions):
    keys = voxelize.point_to_voxel(scan(), *GRID)
    assert_within(
        instructions(lambda x: voxelize.voxel_to_point(x, *GRID), keys), (0.29, 0.014, 0.014)
    )


def test_unique_voxel(instructions):
    keys = voxelize.point_to_voxel(scan(), *GRID)
    assert_within(instructions(lambda x: voxelize.unique_voxel(x)[1:], keys), (0.36, 8.8, 0.022))


@pytest.mark.parametrize(
    ("features", "model", "forward"),
    [
        (3, CENTER_POINT, (0.85, 10.1, 0.14)),
        (4, POINT_PILLARS, (1.15, 10.2, 0.24)),
        (5, CENTER_POINT, (0.85, 10.1, 0.14)),
    ],
)
def test_hard_voxelize(instructions, features, model, forward):
    points = scan(features, model).requires_grad_()
    counts = instructions(lambda x: voxelize.hard_voxelize(x, *model).voxels, points)
    assert_within(counts, forward, POINT_GRADIENTS)


@pytest.mark.parametrize(
    ("reduce", "forward"), [(None, (1.25, 22.4, 0.2)), ("mean", (2.2, 31, 0.19))]
)
def test_voxelize_batch(instructions, reduce, forward):
    clouds = scan().view(4, -1, 5).requires_grad_()
    counts = instructions(
        lambda x: voxelize.voxelize_batch(x, *CENTER_POINT, reduce=reduce)[0], clouds
    )
    assert_within(counts, forward, POINT_GRADIENTS)


@pytest.mark.parametrize(
    ("reduce_type", "forward", "backward"),
    [
        ("max", (3.85, 18.5, 0.15), (5.2, 21.2, 0.35)),
        ("mean", (1.65, 18.7, 0.1), (1.22, 17, 0.125)),
        ("sum", (1.6, 18.7, 0.1), (0.75, 1.3, 0.12)),
    ],
)
def test_dynamic_scatter(instructions, reduce_type, forward, backward):
    coors = voxelize.dynamic_voxelize(scan(), *GRID)
    feats = torch.randn(POINTS, 64, requires_grad=True)
    counts = instructions(lambda x: voxelize.dynamic_scatter(x, coors, reduce_type)[0], feats)
    assert_within(counts, forward, backward)


def test_pillar_scatter(instructions):
    """One cell in eight has a pillar, and the others are written too."""
    ny, nx = POINTS * 8 // 128, 128
    cell = torch.randperm(ny * nx)[:POINTS]
    coors = torch.stack([cell * 0, cell % nx, cell // nx, cell * 0], 1).int()
    features = torch.randn(POINTS, 64, requires_grad=True)
    counts = instructions(lambda x: voxelize.pillar_scatter(x, coors, 1, (ny, nx)), features)
    assert_within(counts, (11.5, 44, 0.57), (2.3, 1.3, 0.44))
