"""Tilings, and what the launch paths may not do."""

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
from driving_ops.bev_pool.tiling import (
    FRUSTUM_BYTES,
    INDEX_BYTES,
    tile_dots,
    tile_row_walks,
)
from driving_ops_testing.chips import CHIPS
from driving_ops_testing.tiling import (
    CHANNEL_COUNTS,
    assert_covers_once,
    assert_fits,
    assert_launched,
    assert_row_tiling,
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
            walks, dots = (
                tile(count, channels, dtype, chip) for tile in (tile_row_walks, tile_dots)
            )
            assert walks.split.tasks == count * walks.tile.channel_tiles
            assert_tiles_cover(count, dots.rows_at_once, dots.split.tasks)
            for tiling in (walks, dots):
                assert tiling.rows_at_once <= tiling.tile.tile_rows
                assert_covers_once(tiling.split, chip)
                assert_row_tiling(tiling.tile, chip, count, channels)


@pytest.mark.accelerator_only
def test_nothing_waits_for_the_device(log):
    frustum, shape = (1, 2, 3, 1, 2), (1, 2, 3, 5, 4)
    depth, feat = lifted(frustum, 4)
    ranks, intervals = any_ranks(depth, feat, 9, 30), any_intervals(9, 3)
    rig = torch.eye(3).repeat(1, 2, 1, 1), torch.eye(4).repeat(1, 2, 1, 1), torch.rand(3)
    with_gradients(bev_pool, feat.view(-1, 4), any_cells(4, *shape[:4]), *shape[:4])
    with_gradients(bev_pool_v2, depth, feat, *ranks, shape, *intervals)
    with_gradients(bev_pool_v3, depth, feat, *ranks, shape)
    plan = SplatPlan.cat([plan_splat(frustum_points(*rig, (2, 3), (1, 2)), *GRID)])
    with_gradients(splat, depth, feat, plan)
    assert log.launches
    assert log.synchronisations == []


@pytest.mark.accelerator_only
def test_an_empty_batch_launches_nothing(log):
    frustum = 0, 2, 3, 1, 2
    with_gradients(splat, *lifted(frustum, 4), plan_splat(cloud(*frustum), *GRID))
    with_gradients(bev_pool, torch.ones(0, 4).requires_grad_(), torch.ones(0, 4).int(), 0, 1, 2, 3)
    assert log.launches == []


@pytest.mark.accelerator_only
def test_splat_launches_its_plans(log):
    frustum, limits = (1, 2, 3, 1, 2), device_limits(torch.device("cpu"))
    with_gradients(splat, *lifted(frustum, 130), plan_splat(cloud(*frustum), *GRID))
    lanes, rays = (
        tile_lanes(1, 12, limits, INDEX_BYTES),
        tile_row_walks(4, 130, torch.float32, limits),
    )
    assert_launched(log.launches[0], lanes.split, LANES=lanes.lanes)
    assert_launched(
        log.launches[-1], rays.split, BINS=rays.rows_at_once, CHANNELS=rays.tile.tile_channels
    )
