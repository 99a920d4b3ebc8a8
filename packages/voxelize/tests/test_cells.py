"""The grid, and the conversions between points, cells and keys."""

import math

import numpy as np
import pytest
import torch
from clouds import POINT_PILLARS, SMALL, UNIT, VAST, cloud, model_inputs

from driving_ops.voxelize import dynamic_voxelize, grid_size, point_to_voxel, voxel_to_point
from driving_ops.voxelize.dynamic_voxelize import reference
from driving_ops_testing.compare import assert_identical

DROPPED = [-1, -1, -1]


@pytest.mark.parametrize(
    ("sizes", "ranges", "expected"),
    [
        ([0.05, 0.05, 0.1], [0, -40, -3, 70.4, 40, 1], (1408, 1600, 40)),
        ([0.16, 0.16, 4], [0, -39.68, -3, 69.12, 39.68, 1], (432, 496, 1)),
        ([1, 1, 1], [0, 0, 0, 2.5, 0.5, 3.03], (3, 1, 3)),
        ([1, 1, 1], [0, 0, 0, 2**23 + 1, 2**24, 1], (2**23 + 1, 2**24, 1)),
    ],
)
def test_grid_size(sizes, ranges, expected):
    assert grid_size(sizes, ranges) == expected


@pytest.mark.integration
@pytest.mark.parametrize("dynamic", [None, True])
def test_grid_size_compiles_for_each_grid(dynamic):
    def width(x, size):
        return x * grid_size([size, 0.16, 4], [0, -39.68, -3, 69.12, 39.68, 1])[0]

    torch.compiler.reset()
    compiled = torch.compile(width, fullgraph=True, dynamic=dynamic, backend="eager")
    assert [compiled(torch.ones(()), size) for size in (0.16, 0.32, 0.64)] == [432, 216, 108]


@pytest.mark.parametrize("form", [tuple, np.array, np.float32, torch.tensor])
def test_grid_in_any_container(backend, form):
    points = backend.put(cloud(20))
    assert_identical(dynamic_voxelize(points, *map(form, SMALL)), dynamic_voxelize(points, *SMALL))


def test_layouts(backend):
    points = backend.put(torch.tensor([[1.2, 1.5, 1.0]]))
    for layout, cell, key in ("XYZ", [4, 1, 1], 27), ("ZYX", [1, 1, 4], 24):
        keys = point_to_voxel(points, *SMALL, layout)
        assert keys.tolist() == [key]
        assert dynamic_voxelize(points, *SMALL, layout).tolist() == [cell]
        assert voxel_to_point(keys, *SMALL, layout).tolist() == [cell]


def test_the_top_of_a_pillar_is_in_it(backend):
    points = backend.put(torch.tensor([[1, 0, 0.99999994], [1, 0, 1]]))
    assert dynamic_voxelize(points, *POINT_PILLARS[:2]).tolist() == [[6, 248, 0], DROPPED]


# Just below max, the first's quotient rounds up to its cells. At max, the second's stays below.
@pytest.mark.parametrize(("size", "reach", "cells"), [(0.32, 76.8, 480), (0.1, 75.2, 1504)])
@pytest.mark.parametrize("form", [list, torch.tensor])
@pytest.mark.parametrize("axis", range(3))
def test_the_range_includes_min_and_all_below_max(backend, size, reach, cells, form, axis):
    points, edges = torch.zeros(4, 3), torch.tensor([-reach, reach])
    points[:, axis] = torch.cat([edges, edges.nextafter(edges - 1)])
    grid = form([size] * 3), form([-reach] * 3 + [reach] * 3)
    assert dynamic_voxelize(backend.put(points), *grid)[:, axis].tolist() == [0, -1, -1, cells - 1]


def test_a_quotient_that_underflows_brings_no_point_in(backend):
    points = backend.put(torch.tensor([[-1e-37, 0, 0], [-0.0, 0, 0]]))
    cells = dynamic_voxelize(points, [1e10, 1, 1], [0, 0, 0, 1e10, 1, 1])
    assert cells.tolist() == [DROPPED, [0, 0, 0]]


def test_points_past_max_are_kept_if_the_grid_was_rounded_up(backend):
    points = backend.put(torch.tensor([[2.9, 0, 0], [3.0, 0, 0]]))
    cells = dynamic_voxelize(points, [1, 1, 1], [0, 0, 0, 2.5, 1, 1])
    assert cells.tolist() == [[2, 0, 0], DROPPED]


def test_points_past_the_last_cell_are_dropped_if_the_grid_was_rounded_down(backend):
    points = backend.put(torch.tensor([[2.9999998, 0, 0], [3.0, 0, 0]]))
    cells = dynamic_voxelize(points, [1, 1, 1], [0, 0, 0, 3.03, 1, 1])
    assert cells.tolist() == [[2, 0, 0], DROPPED]


def test_unusable_coordinates_are_dropped(backend):
    values = [math.nan, math.inf, -math.inf, 1e30, -1e30, 2.0**32, -0.5, -1e-30]
    points = torch.cat(
        [torch.tensor([[value, 1, 1]]).roll(i) for value in values for i in range(3)]
    )
    assert (dynamic_voxelize(backend.put(points), *UNIT) == -1).all()
    assert (point_to_voxel(backend.put(points), *UNIT) == -1).all()


def test_borders_use_a_true_float32_division(backend, dtype):
    grid = [0.05, 0.075, 0.1], [0, 0, 0, 70.4, 108, 140]
    points = (torch.arange(700.0, dtype=torch.float64)[:, None] * torch.tensor(grid[0])).to(dtype)
    expected = reference.dynamic_voxelize(points, *grid)
    assert_identical(dynamic_voxelize(backend.put(points), *grid), expected)
    if dtype == torch.float32:
        assert ((points * (1 / torch.tensor(grid[0]))).floor() != expected).any()


@pytest.mark.parametrize("count", [0, 1, 7, 8, 9, 255, 257, 1030])
@pytest.mark.parametrize("layout", ["XYZ", "ZYX"])
def test_sizes_across_blocks(backend, count, layout):
    points = cloud(count, 5)
    xyz = backend.put(points)[:, :3]
    cells = reference.dynamic_voxelize(points, *SMALL, layout)
    keys = point_to_voxel(xyz, *SMALL, layout)
    assert_identical(keys, reference.point_to_voxel(points, *SMALL, layout))
    assert_identical(dynamic_voxelize(xyz, *SMALL, layout), cells)
    assert_identical(voxel_to_point(keys.int(), *SMALL, layout), cells)


@pytest.mark.parametrize("layout", ["XYZ", "ZYX"])
def test_the_largest_grid(backend, layout):
    corner = [2**24 - 1, 2**24 - 1, 2**14 - 1]
    keys = point_to_voxel(backend.put(torch.tensor([corner]).float()), *VAST, layout)
    assert keys.tolist() == [2**62 - 1]
    assert voxel_to_point(keys, *VAST, layout).tolist() == [corner[:: 1 if layout == "XYZ" else -1]]


def test_keys_outside_the_grid(backend):
    keys = backend.put(torch.tensor([-1, -7, 30, 2**32, 2**63 - 1, -(2**63), 29]))
    assert voxel_to_point(keys, *SMALL).tolist() == [DROPPED] * 6 + [[4, 2, 1]]


@pytest.mark.full_size
def test_scans(backend, scans):
    for points, *grid, _, _ in model_inputs(scans).values():
        cells = dynamic_voxelize(backend.put(points), *grid)
        assert_identical(cells, reference.dynamic_voxelize(points, *grid))
        assert_identical(voxel_to_point(point_to_voxel(backend.put(points), *grid), *grid), cells)
