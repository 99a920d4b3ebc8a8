"""Hostile clouds, grids and keys give the reference's result."""

import math

import pytest
import torch

from driving_ops import voxelize
from driving_ops.voxelize.dynamic_voxelize import reference as cells
from driving_ops.voxelize.hard_voxelize import reference as hard
from driving_ops.voxelize.pillar_scatter import reference as pillar
from driving_ops.voxelize.unique_voxel import reference as unique
from driving_ops_testing.compare import assert_close, assert_identical

pytest.importorskip("hypothesis")
from hypothesis import given
from hypothesis import strategies as st

layouts = st.sampled_from(["XYZ", "ZYX"])
any_int64 = st.integers(-2, 5) | st.integers(-(2**63), 2**63 - 1)


@st.composite
def scenes(draw):
    """Points, mostly on the borders of a few cells of a grid of any scale, and that grid."""
    sizes = [draw(st.sampled_from([0.01, 0.075, 0.32, 1.0, 7.0])) for _ in range(3)]
    counts = [draw(st.sampled_from([1, 2, 5, 2160, 2**20])) for _ in range(3)]
    low = [draw(st.sampled_from([0.0, -54.0, 3.3])) for _ in range(3)]
    high = [start + size * count for start, size, count in zip(low, sizes, counts, strict=True)]
    odd = st.sampled_from([math.nan, math.inf, -math.inf, 1e30, -0.0])

    def coordinates(axis):
        steps = [0, 0, 0.5, 0.5, 1, counts[axis] - 1, counts[axis] - 0.5, counts[axis], -1e-4]
        return st.sampled_from([low[axis] + step * sizes[axis] for step in steps])

    usable = st.tuples(*map(coordinates, range(3)), st.integers(-9, 9))
    rows = draw(st.lists(usable | st.tuples(*[odd | coordinates(0)] * 4), max_size=40))
    return torch.tensor(rows, dtype=torch.float32).view(-1, 4), sizes, low + high


@given(scenes(), layouts, st.lists(any_int64, max_size=20))
def test_conversions(backend, scene, layout, keys):
    points, *grid = scene
    assert voxelize.grid_size(*grid) == cells.grid_size(*grid)
    keys = torch.tensor(keys, dtype=torch.int64)
    inputs = {"dynamic_voxelize": points, "point_to_voxel": points, "voxel_to_point": keys}
    for name, given_input in inputs.items():
        result = getattr(voxelize, name)(backend.put(given_input), *grid, layout)
        assert_identical(result, getattr(cells, name)(given_input, *grid, layout))


@given(scenes(), st.integers(1, 4), st.integers(1, 12), layouts, st.sampled_from([None, "mean"]))
def test_hard_voxelization(backend, scene, max_points, max_voxels, layout, reduce):
    points, *grid = scene
    settings = *grid, max_points, max_voxels, layout
    result = voxelize.hard_voxelize(backend.put(points), *settings)
    assert_identical(result, hard.hard_voxelize(points, *settings))
    clouds = [points[:3], points.flip(0), points[3:]]
    result = voxelize.voxelize_batch(backend.put(clouds), *settings, reduce=reduce)
    assert_close(result, hard.voxelize_batch(clouds, *settings, reduce=reduce), 4, scale=54)


@given(st.lists(any_int64, max_size=40))
def test_unique_voxel(backend, keys):
    keys = torch.tensor(keys, dtype=torch.int64)
    assert_identical(voxelize.unique_voxel(backend.put(keys)), unique.unique_voxel(keys))


@given(
    st.lists(st.tuples(*[st.integers(0, 2) | any_int64] * 4), max_size=30),
    st.integers(0, 3),
    st.tuples(st.integers(1, 4), st.integers(1, 9)),
    layouts,
)
def test_pillar_scatter(backend, rows, batch_size, shape, layout):
    inputs = torch.randn(len(rows), 3), torch.tensor(rows, dtype=torch.int64).view(-1, 4)
    result = voxelize.pillar_scatter(*backend.put(inputs), batch_size, shape, layout)
    assert_close(result, pillar.pillar_scatter(*inputs, batch_size, shape, layout), terms=8)
