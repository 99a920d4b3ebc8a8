import math

import numpy as np
import pytest
import torch
from clouds import SECOND, SMALL, UNIT, VAST, cloud, model_inputs

from driving_ops.voxelize import hard_voxelize
from driving_ops.voxelize.hard_voxelize import reference
from driving_ops_testing import memory
from driving_ops_testing.calls import step
from driving_ops_testing.compare import assert_identical


def check(backend, points, *settings):
    points = points.detach().requires_grad_()
    assert_identical(
        step(lambda x: tuple(hard_voxelize(x, *settings)), [backend.put(points)]),
        step(lambda x: reference.hard_voxelize(x, *settings), [points]),
    )


def test_by_hand(backend):
    a, b = [3.5, 0.5, 1.5], [0.5, 0.5, 0.5]
    points = torch.tensor([[*a, 1], [*b, 2], [9, 9, 9, 3], [*a, 4], [*a, 5]], requires_grad=True)
    points = backend.put(points)
    result = hard_voxelize(points, *UNIT, 2, 10, "ZYX")
    assert type(result.num_voxels) is int
    assert result.num_voxels == 2
    assert result.voxels.tolist() == [[[*a, 1], [*a, 4]], [[*b, 2], [0] * 4]]
    assert result.coors.tolist() == [[1, 0, 3], [0, 0, 0]]
    assert result.num_points_per_voxel.tolist() == [2, 1]
    result.voxels.sum().backward()
    assert points.grad.tolist() == [[kept] * 4 for kept in (1, 1, 0, 1, 0)]


def test_open_voxels_keep_filling_after_max_voxels(backend):
    points = backend.put(torch.tensor([[0.1, 0, 0], [2.0, 0, 0], [0.9, 0, 0]]))
    result = hard_voxelize(points, *UNIT, 5, 1)
    assert result.num_points_per_voxel.tolist() == [2]
    assert_identical(result.voxels[0, :2], points[::2])


@pytest.mark.rare_kernel
@pytest.mark.parametrize(
    ("grid", "cells"),
    [
        (([0.05] * 3, [-54] * 3 + [54] * 3), [[0, 2048, 0], [1, 0, 0], [0, 0, 2048], [0, 1, 0]]),
        (VAST, [[0, 0, 0], [0, 2**18, 0], [2**22, 0, 0], [2**22, 0, 1], [0, 0, 2**13]]),
    ],
)
def test_distant_cells_stay_apart(backend, grid, cells):
    points = torch.tensor(grid[1][:3]) + (torch.tensor(cells) + 0.5) * torch.tensor(grid[0])
    result = hard_voxelize(backend.put(points.repeat(2, 1)), *grid, 4, 100)
    assert result.coors.tolist() == cells
    assert result.num_points_per_voxel.tolist() == [2] * len(cells)


@pytest.mark.parametrize("xs", [[], [math.nan, math.inf, -math.inf, 1e30], [-1.0, 4.0]])
def test_nothing_in_range(backend, xs):
    points = backend.put(torch.tensor(xs).view(-1, 1).repeat(1, 4).requires_grad_())
    count, voxels, coors, counts = hard_voxelize(points, *UNIT, 5, 10)
    assert (count, voxels.shape, coors.shape, counts.shape) == (0, (0, 5, 4), (0, 3), (0,))
    voxels.sum().backward()
    assert_identical(points.grad, torch.zeros(len(xs), 4))


def test_features_are_copied_bit_for_bit(backend, dtype):
    subnormal = torch.finfo(dtype).tiny / 4
    points = torch.tensor([[1, 1, 1, math.nan, -math.inf, -0.0, subnormal, 0]], dtype=dtype)
    points[:, -1:].view(torch.uint8).fill_(255)  # a NaN with a payload
    voxels = hard_voxelize(backend.put(points), *UNIT, 1, 1).voxels
    assert_identical(voxels[0].view(torch.uint8), points.view(torch.uint8))


@pytest.mark.parametrize("features", [3, 5, 8, 9, 17, 130])
def test_feature_counts(backend, dtype, features):
    check(backend, cloud(20, features).to(dtype), *SMALL, 2, 9)


@pytest.mark.parametrize(
    ("count", "max_points", "max_voxels"),
    [(1, 1, 1), (257, 1, 100), (600, 16, 29), (300, 7, 30), (600, 33, 30), (70, 1500, 2**62)],
)
def test_caps_across_blocks(backend, count, max_points, max_voxels):
    check(backend, cloud(count), *SMALL, max_points, max_voxels)


@pytest.mark.rare_kernel
@pytest.mark.parametrize("max_points", [2, 64, 65])
def test_many_cells_and_a_crowded_one(backend, max_points):
    grid = [0.01] * 3, SMALL[1]
    cells = cloud(500, grid=grid)
    points = torch.cat([cells, cells[:100], cells[7:8].expand(70, 4)])[torch.randperm(670)]
    points[:, 3] = torch.arange(670)
    check(backend, points, *grid, max_points, 400)


def test_rows_that_lie_apart_or_coincide(backend):
    points = backend.put(cloud(40, 7))
    for view in points[::2, :4], points[1:2].expand(9, 7):
        assert_identical(
            hard_voxelize(view, *SMALL, 3, 9), hard_voxelize(view.clone(), *SMALL, 3, 9)
        )


def test_caps_as_numpy_and_tensors(backend):
    points = backend.put(cloud(30))
    result = hard_voxelize(points, *SMALL, np.int32(2), torch.tensor(5))
    assert_identical(result, hard_voxelize(points, *SMALL, 2, 5))


@pytest.mark.full_size
@pytest.mark.parametrize("threads", [1, 5])
@pytest.mark.parametrize("grid", [([0.1, 0.1, 0.2], SMALL[1]), ([1e-3] * 3, SMALL[1])])
def test_many_voxels_shared_among_threads(backend, threads, grid):
    torch.set_num_threads(threads)
    check(backend, cloud(25000)[torch.randint(25000, (70000,))], *grid, 3, 9000)


@pytest.mark.full_size
def test_every_point_in_one_voxel(backend):
    points = backend.put(torch.rand(100_000, 4))
    result = hard_voxelize(points, *UNIT, 70_000, 10)
    assert result.num_points_per_voxel.tolist() == [70_000]
    assert_identical(result.voxels[0], points[:70_000])


@pytest.mark.full_size
@pytest.mark.parametrize("model", ["SECOND", "PointPillars"])
def test_scans(backend, scans, model):
    check(backend, *model_inputs(scans)[model])


@pytest.mark.full_size
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("model", ["SECOND", "PointPillars", "CenterPoint"])
def test_identical_to_spconv(backend, scans, model):
    spconv = pytest.importorskip("spconv.pytorch.utils")
    points, sizes, ranges, max_points, max_voxels = model_inputs(scans)[model]
    shuffled = points[torch.randperm(len(points))]
    for given, cap in (points, max_voxels), (shuffled, max_voxels // 8):
        expected = spconv.PointToVoxel(sizes, ranges, points.shape[1], cap, max_points)(given)
        result = hard_voxelize(backend.put(given), sizes, ranges, max_points, cap, "ZYX")
        assert_identical(result[1:], expected)


@pytest.mark.cpu_only
@pytest.mark.memory
@pytest.mark.parametrize(
    ("count", "grid", "megabytes"), [(17_000, ([0.01] * 3, SECOND[1]), 6), (100_000, VAST, 24)]
)
def test_memory_ignores_the_grid_and_max_voxels(count, grid, megabytes):
    points = cloud(count, grid=grid)
    assert hard_voxelize(points, *grid, 5, 10**9).num_voxels > 0.8 * count
    peak = memory.peak_extra_bytes(lambda: hard_voxelize(points, *grid, 5, 10**9))
    assert peak < megabytes * 2**20


@pytest.mark.cpu_only
@pytest.mark.memory
def test_a_result_too_large_fails_and_the_next_call_works():
    points = cloud(100)
    with memory.capped(2**28), pytest.raises(RuntimeError, match="allocate"):
        hard_voxelize(points, *SMALL, 10**9, 100)
    assert hard_voxelize(points, *SMALL, 1, 1).num_voxels == 1


@pytest.mark.large
def test_a_result_above_2_to_the_31_elements(backend):
    points = torch.tensor([[0.5, 0, 0, 1], [1.5, 0, 0, 2], [2.5, 0, 0, 3]], dtype=torch.float16)
    voxels = hard_voxelize(backend.put(points), *UNIT, 2**28, 10).voxels
    assert_identical(voxels[:, 0], points)
    assert not voxels[2, -1].any()
