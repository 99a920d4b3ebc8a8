"""Random shapes, indices and values against the references."""

import pytest
import torch
from scenes import (
    GRID,
    any_cells,
    any_intervals,
    any_ranks,
    assert_matches,
    cloud,
    lifted,
    usual_channels,
)

from driving_ops.bev_pool import (
    bev_pool,
    bev_pool_v2,
    bev_pool_v3,
    frustum_points,
    plan_splat,
    splat,
)
from driving_ops.bev_pool.bev_pool import reference as rows
from driving_ops.bev_pool.bev_pool_v2 import reference as ranked
from driving_ops.bev_pool.frustum_points import reference as frustum_reference
from driving_ops.bev_pool.plan_splat.reference import plan_ranks
from driving_ops.bev_pool.splat import reference as planned
from driving_ops_testing.compare import assert_identical

pytest.importorskip("hypothesis")
from hypothesis import given
from hypothesis import strategies as st

seeds = st.integers(0, 2**31)
channel_counts = st.sampled_from([1, 2, 8, 13, 24, 97])
grids = st.tuples(*[st.integers(0, most) for most in (3, 2, 4, 11)])
frustums = st.tuples(*[st.integers(1, most) for most in (2, 2, 10, 2, 10)])


def spoiled(tensor):
    """With a few NaN and infinite values."""
    values = torch.tensor([torch.nan, torch.inf, -torch.inf])[torch.randint(3, tensor.shape)]
    mixed = torch.where(torch.rand(tensor.shape) < 0.01, values, tensor.detach())
    return mixed.requires_grad_(tensor.requires_grad)


@given(seeds, st.integers(0, 90), channel_counts, grids)
def test_bev_pool(backend, seed, count, channels, grid):
    channels = usual_channels(backend, channels)
    torch.manual_seed(seed)
    feat = spoiled(torch.randn(count, channels, requires_grad=True))
    cells = any_cells(count, *(max(size, 1) for size in grid))
    assert_matches(backend, bev_pool, rows.bev_pool, feat, cells, *grid, terms=100)


@given(
    seeds,
    frustums,
    st.integers(1, 50),
    channel_counts,
    grids,
    st.lists(st.booleans(), min_size=5, max_size=5),
)
def test_v2_and_v3(backend, seed, frustum, count, channels, grid, is_wide):
    channels = usual_channels(backend, channels)
    torch.manual_seed(seed)
    depth, feat = map(spoiled, lifted(frustum, channels))
    indices = *any_ranks(depth, feat, count, torch.Size(grid).numel()), *any_intervals(count, 7)
    indices = [
        index.long() if wide else index for index, wide in zip(indices, is_wide, strict=True)
    ]
    inputs = depth, feat, *indices[:3], (*grid, channels)
    assert_matches(backend, bev_pool_v3, ranked.bev_pool_v3, *inputs, terms=200)
    # Overlaps may be summed before or after they meet an infinity, which decides its sign.
    finite = [tensor.detach().nan_to_num(0, 0, 0).requires_grad_() for tensor in (depth, feat)]
    inputs = *finite, *inputs[2:], *indices[3:]
    assert_matches(backend, bev_pool_v2, ranked.bev_pool_v2, *inputs, terms=200)


@given(
    seeds,
    frustums,
    channel_counts,
    st.sampled_from([0.3, 1, 2]),
    st.sampled_from(["floor", "trunc"]),
)
def test_plan_and_splat(backend, seed, frustum, channels, scale, rounding):
    channels = usual_channels(backend, channels)
    torch.manual_seed(seed)
    points, grid = spoiled(cloud(*frustum)), ([size * scale for size in GRID[0]], GRID[1])
    plan = plan_splat(backend.put(points), *grid, rounding=rounding)
    assert_identical(plan.ranks(), plan_ranks(points, *grid, rounding))
    inputs = *map(spoiled, lifted(frustum, channels)), plan.to("cpu")
    assert_matches(backend, splat, planned.splat, *inputs, terms=200)


@given(seeds, frustums, st.tuples(st.integers(1, 1000), st.integers(1, 2000)))
def test_frustum_points(backend, seed, frustum, image_size):
    torch.manual_seed(seed)
    lens = torch.tensor([[900, 1, 800], [0, 900, 450], [0, 0, 0]])
    intrinsics = torch.eye(3) + (1 + torch.rand(*frustum[:2], 3, 3)) * lens
    inputs = intrinsics, torch.randn(*frustum[:2], 4, 4), torch.rand(frustum[2]) * 60
    expected = frustum_reference.frustum_points(*inputs, image_size, frustum[3:])
    points = frustum_points(*backend.put(inputs), image_size, frustum[3:])
    torch.testing.assert_close(
        points.cpu().double(), expected, rtol=0, atol=1e-5 * expected.abs().max().item()
    )
