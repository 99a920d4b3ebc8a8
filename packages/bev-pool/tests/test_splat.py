import pytest
import torch
from scenes import GRID, assert_matches, cloud, lifted, usual_channels, with_gradients
from torch.utils._pytree import tree_leaves

from driving_ops.bev_pool import (
    SplatPlan,
    bev_pool,
    bev_pool_v2,
    bev_pool_v3,
    frustum_points,
    plan_splat,
    splat,
)
from driving_ops.bev_pool.bev_pool_v2.reference import bev_pool_v3 as reference_v3
from driving_ops.bev_pool.plan_splat.reference import plan_ranks
from driving_ops.bev_pool.splat import reference
from driving_ops_testing.compare import assert_close, assert_identical


def assert_all_pools_agree(backend, points, grid, shape, terms):
    B, Z, Y, X, C = shape
    cells, *ranks, starts, lengths = plan_ranks(points, *grid)
    depth, feat = lifted(points.shape[:5], C)
    exact = [tensor.detach().double().requires_grad_() for tensor in (depth, feat)]
    expected = with_gradients(reference_v3, *exact, *ranks, cells, shape)

    points, cells, ranks, starts, lengths = backend.put(points, cells, ranks, starts, lengths)
    geom_feat = torch.stack(
        [cells // X % Y, cells % X, cells // (X * Y) % Z, cells // (X * Y * Z)], 1
    )

    def v1(depth, feat):
        rows = (depth.unsqueeze(-1) * feat.unsqueeze(2)).flatten(0, 4)
        return bev_pool(rows.index_select(0, ranks[0]), geom_feat, B, Z, Y, X)

    for pool in (
        v1,
        lambda *lift: bev_pool_v2(*lift, *ranks, cells, shape, starts, lengths),
        lambda *lift: bev_pool_v3(*lift, *ranks, cells, shape),
        lambda *lift: splat(*lift, plan_splat(points, *grid)),
    ):
        assert_close(with_gradients(pool, *backend.put(depth, feat)), expected, terms)


def test_all_pools_agree(backend):
    assert_all_pools_agree(backend, cloud(2, 2, 4, 2, 3), GRID, (2, 2, 3, 5, 6), terms=16)


@pytest.mark.full_size
def test_all_pools_agree_on_a_camera_rig(backend, scans):
    grid = [0.8, 0.8, 10], [-51.2, -40, -10, 51.2, 40, 10]
    shape = 1, 2, 100, 128, usual_channels(backend, 20)
    assert_all_pools_agree(backend, scans.frustum(8, 22, 59), grid, shape, terms=100)


@pytest.mark.parametrize(
    ("frustum", "channels"),
    [
        ((1, 1, 1, 1, 1), 1),
        ((1, 2, 9, 1, 9), 8),
        ((2, 1, 3, 2, 1), 33),
        ((1, 1, 131, 1, 2), 88),
        ((1, 1, 5, 1, 3), 260),
    ],
)
def test_sizes_across_vectors_and_tiles(backend, frustum, channels):
    channels = usual_channels(backend, channels)
    inputs = *lifted(frustum, channels), plan_splat(cloud(*frustum), *GRID)
    assert_matches(backend, splat, reference.splat, *inputs, terms=16 + channels)


@pytest.mark.full_size
@pytest.mark.parametrize("spread", [0, 1])
def test_many_points(backend, dtype, spread):
    frustum, channels = (2, 3, 37, 9, 19), usual_channels(backend, 21)
    inputs = *lifted(frustum, channels, dtype), plan_splat(cloud(*frustum) * spread, *GRID)
    assert_matches(backend, splat, reference.splat, *inputs, terms=2000)


@pytest.mark.full_size
@pytest.mark.parametrize("cells", [(1, 333, 1), (63, 5, 2), (65, 7, 1), (401, 9, 1), (5000, 1, 1)])
def test_map_shapes_that_tiles_overhang(backend, cells):
    frustum, extent = (2, 1, 30, 19, 11), torch.tensor(cells)
    plan = plan_splat(torch.rand(*frustum, 3) * extent, [1, 1, 1], [0, 0, 0, *cells])
    assert_matches(backend, splat, reference.splat, *lifted(frustum, 117), plan, terms=200)


@pytest.mark.parametrize("empty", range(6))
def test_empty(backend, empty):
    *frustum, channels = [0 if axis == empty else 2 for axis in range(6)]
    depth, feat, points = backend.put(*lifted(frustum, channels), cloud(*frustum))
    plan = plan_splat(points, *GRID)
    expected = torch.zeros(frustum[0], channels, 2, 3, 5), 0 * depth, 0 * feat
    assert_identical(with_gradients(splat, depth, feat, plan), expected)
    assert_identical(plan.ranks(), plan_ranks(points.cpu(), *GRID))


def test_dropped_points_spread_nothing_and_get_no_gradient(backend):
    frustum = 1, 1, 3, 1, 2
    depth, feat = (torch.full_like(t, torch.nan).requires_grad_() for t in lifted(frustum, 3))
    plan = plan_splat(backend.put(cloud(*frustum) + 100), *GRID)
    bev, gradients = with_gradients(splat, *backend.put(depth, feat), plan)
    assert not any(tensor.any() for tensor in (bev, *gradients))
    assert [len(table) for table in plan.ranks()] == [0] * 5


def test_mixed_dtypes_promote(backend):
    depth, feat = lifted((1, 1, 3, 1, 2), 3)
    depth, feat, points = backend.put(depth, feat.bfloat16(), cloud(1, 1, 3, 1, 2))
    bev, (grad_depth, grad_feat) = with_gradients(splat, depth, feat, plan_splat(points, *GRID))
    assert (bev.dtype, grad_depth.dtype, grad_feat.dtype) == (depth.dtype, depth.dtype, feat.dtype)


def test_a_plan_must_fit_the_tensors(backend):
    plan = plan_splat(backend.put(cloud(1, 1, 3, 2, 4)), *GRID)
    depth, feat = backend.put(lifted((1, 1, 3, 2, 4), 5))
    with pytest.raises(ValueError, match=r"depth must have shape .* depths = 3 as in plan"):
        splat(depth[:, :, :2], feat, plan)
    with pytest.raises(ValueError, match=r"feat must have shape \[B, N, h, w, C\]"):
        splat(depth, feat.movedim(-1, 2), plan)
    with pytest.raises(ValueError, match="plan must be on the device of depth"):
        splat(depth, feat, plan.to("meta"))


@pytest.mark.cpu_only
@pytest.mark.parametrize("table", [0, 1, 2, 4])
def test_a_damaged_plan_is_an_index_error(table):
    plan = plan_splat(torch.zeros(1, 1, 3, 2, 4, 3), *GRID)
    tree_leaves(plan)[table].view(-1)[0] = 10**6
    with pytest.raises(IndexError, match="got 1000000"):
        with_gradients(splat, *lifted((1, 1, 3, 2, 4), 5), plan)


@pytest.mark.cpu_only
@pytest.mark.parametrize(("at", "offset"), [(0, 1), (2, 23), (-1, 25)])
def test_damaged_offsets_give_no_ranks(at, offset):
    plan = plan_splat(torch.zeros(1, 1, 3, 2, 4, 3), *GRID)
    tree_leaves(plan)[4][at] = offset
    with pytest.raises(IndexError, match=rf"interval_offsets\[\d+\] must .* got {offset}"):
        plan.ranks()


@pytest.mark.integration
def test_the_whole_view_transform_compiles(backend):
    def transform(depth, feat, intrinsics, poses, depths):
        points = frustum_points(intrinsics, poses, depths, (2, 3), depth.shape[3:])
        return splat(depth, feat, SplatPlan.cat([plan_splat(points, *GRID)]))

    rig = torch.eye(3).repeat(1, 2, 1, 1), torch.eye(4).repeat(1, 2, 1, 1), torch.rand(3) * 2
    inputs = backend.put(*lifted((1, 2, 3, 2, 4), 5), *rig)
    compiled = torch.compile(transform, fullgraph=True, dynamic=True, backend="aot_eager")
    assert_identical(with_gradients(compiled, *inputs), with_gradients(transform, *inputs))
