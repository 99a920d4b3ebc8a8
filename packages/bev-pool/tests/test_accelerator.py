"""Tilings, and what the launch paths may not do."""

import math
from importlib import import_module

import pytest
import torch
from scenes import GRID, any_cells, any_intervals, any_ranks, cloud, lifted, with_gradients

from driving_ops.bev_pool import (
    SplatPlan,
    bev_pool,
    bev_pool_v2,
    bev_pool_v3,
    frustum_points,
    plan_splat,
    splat,
)
from driving_ops.bev_pool._runtime.accelerator.device import device_limits
from driving_ops.bev_pool._runtime.accelerator.lanes import tile_lanes
from driving_ops.bev_pool._runtime.accelerator.launch import launch
from driving_ops.bev_pool._runtime.accelerator.segment_tiling import CHUNK
from driving_ops.bev_pool.tiling import (
    FRUSTUM_BYTES,
    INDEX_BYTES,
    tile_dots,
    tile_rays,
)
from driving_ops_testing.chips import CHIPS
from driving_ops_testing.tiling import (
    CHANNEL_COUNTS,
    assert_covers_once,
    assert_fits,
    assert_launched,
    assert_tiles_cover,
)

COUNTS = 0, 1, 47, 4224, 1_000_003


@pytest.mark.parametrize("chip", CHIPS, ids=str)
@pytest.mark.parametrize("lane_bytes", [INDEX_BYTES, FRUSTUM_BYTES])
def test_lane_tiling(chip, lane_bytes):
    for runs in (0, 1, 7):
        for length in COUNTS:
            tiling = tile_lanes(runs, length, chip, lane_bytes)
            assert tiling.split.tasks == runs * tiling.tiles_per_run
            assert_covers_once(tiling.split, chip)
            assert_tiles_cover(length, tiling.lanes, tiling.tiles_per_run)
            assert_fits(tiling.lanes * lane_bytes, chip)


@pytest.mark.parametrize("chip", CHIPS, ids=str)
def test_gather_tilings(chip, dtype):
    for channels in CHANNEL_COUNTS:
        for count in COUNTS:
            rays, dots = (tile(count, channels, dtype, chip) for tile in (tile_rays, tile_dots))
            assert rays.split.tasks == count * rays.channel_tiles
            assert_tiles_cover(count, dots.tile_rows, dots.split.tasks)
            for tiling in (rays, dots):
                assert_covers_once(tiling.split, chip)
                assert tiling.channel_tiles == math.ceil(channels / tiling.tile_channels)


@pytest.mark.accelerator_only
def test_nothing_waits_for_the_device(device_log):
    frustum, shape = (1, 2, 3, 1, 2), (1, 2, 3, 5, 4)
    depth, feat = lifted(frustum, 4)
    ranks, intervals = any_ranks(depth, feat, 9, 30), any_intervals(9, 3)
    rig = torch.eye(3).repeat(1, 2, 1, 1), torch.eye(4).repeat(1, 2, 1, 1), torch.rand(3)
    with_gradients(bev_pool, feat.view(-1, 4), any_cells(4, *shape[:4]), *shape[:4])
    with_gradients(bev_pool_v2, depth, feat, *ranks, shape, *intervals)
    with_gradients(bev_pool_v3, depth, feat, *ranks, shape)
    plan = SplatPlan.cat([plan_splat(frustum_points(*rig, (2, 3), (1, 2)), *GRID)])
    with_gradients(splat, depth, feat, plan)
    assert device_log.launches
    assert device_log.synchronisations == []


@pytest.mark.accelerator_only
def test_an_empty_batch_launches_nothing(device_log):
    frustum = 0, 2, 3, 1, 2
    with_gradients(splat, *lifted(frustum, 4), plan_splat(cloud(*frustum), *GRID))
    with_gradients(bev_pool, torch.ones(0, 4).requires_grad_(), torch.ones(0, 4).int(), 0, 1, 2, 3)
    assert device_log.launches == []


@pytest.mark.accelerator_only
def test_splat_launches_its_plans(device_log):
    frustum, limits = (1, 2, 3, 1, 2), device_limits(torch.device("cpu"))
    with_gradients(splat, *lifted(frustum, 130), plan_splat(cloud(*frustum), *GRID))
    lanes, rays = (
        tile_lanes(1, 12, limits, INDEX_BYTES),
        tile_rays(4, 130, torch.float32, limits),
    )
    assert_launched(device_log.launches[0], lanes.split, LANES=lanes.lanes)
    assert_launched(
        device_log.launches[-1], rays.split, BINS=rays.tile_rows, CHANNELS=rays.tile_channels
    )


@pytest.mark.parametrize(
    ("name", "cuda_limits", "npu_limits"),
    [
        ("bev_pool", (4, 3), (6, 3)),
        ("bev_pool_v2", (4, 10), (6, 12)),
        ("splat", (2, 2), (2, 3)),
        ("plan_splat", (8, 0), (12, 0)),
    ],
)
def test_the_host_issues_few_calls(backend, host_calls, name, cuda_limits, npu_limits):
    """With ranks enough for crowded cells. The NPU converts what it sorts, and the order."""
    frustum = 1, 2, 19, 3, 4
    points, (depth, feat) = cloud(*frustum), lifted(frustum, 16)
    plan = plan_splat(points, *GRID)
    cells, by_depth, by_pixel, *intervals = plan.ranks()
    assert len(cells) > 2 * CHUNK
    rows = torch.ones(len(cells), 16, requires_grad=True)
    calls = {
        "bev_pool": (bev_pool, rows, any_cells(len(rows), 1, 2, 3, 5), 1, 2, 3, 5),
        "bev_pool_v2": (
            *(bev_pool_v2, depth, feat, by_depth, by_pixel, cells),
            *((1, 2, 3, 5, 16), *intervals),
        ),
        "splat": (splat, depth, feat, plan),
        "plan_splat": (plan_splat, points, *GRID),
    }
    host_calls(*calls[name]).assert_within(*npu_limits if backend.kind == "npu" else cuda_limits)


@pytest.mark.parametrize("name", ["bev_pool", "bev_pool_v2", "bev_pool_v3", "splat"])
def test_programs_share_a_cell_that_holds_every_point(device_log, monkeypatch, name):
    """The cell's owner must take the others' sums, as the features are spoilt before it starts."""
    frustum, count, shape = (1, 1, CHUNK, 2, 2), 4 * CHUNK, (1, 2, 3, 5, 16)
    depth, feat, rows = torch.ones(frustum), torch.ones(1, 1, 2, 2, 16), torch.ones(count, 16)
    plan = plan_splat(torch.ones(*frustum, 3), *GRID)
    cells, by_depth, by_pixel, *intervals = plan.ranks()
    ranked = depth, feat, by_depth, by_pixel, cells, shape
    calls = {
        "bev_pool": lambda: bev_pool(rows, torch.zeros(count, 4).int(), *shape[:4]),
        "bev_pool_v2": lambda: bev_pool_v2(*ranked, *intervals),
        "bev_pool_v3": lambda: bev_pool_v3(*ranked),
        "splat": lambda: splat(depth, feat, plan),
    }

    def launch_then_spoil(*arguments, **named):
        launch(*arguments, **named)
        feat[:], rows[:] = math.nan, math.nan

    for module in ("_runtime.accelerator.segments", "bev_pool_v2.accelerator"):
        module = import_module(f"driving_ops.bev_pool.{module}")
        monkeypatch.setattr(module, "launch", launch_then_spoil)
    assert calls[name]().sum((0, 2, 3, 4)).tolist() == [count] * 16
    assert next(each.programs for each in device_log.launches if "CHUNK" in each.arguments) == 4
