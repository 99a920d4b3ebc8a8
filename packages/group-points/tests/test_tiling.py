import itertools

import pytest
import torch

from driving_ops.group_points.ball_query.tiling import tile_balls
from driving_ops.group_points.cloud_tiling import cloud_tasks
from driving_ops.group_points.furthest_point_sample.tiling import (
    MOST_PARTS,
    tile_pruning,
    tile_sampling,
)
from driving_ops.group_points.group_points.tiling import tile_grouping, tile_keys
from driving_ops.group_points.knn.tiling import tile_knn
from driving_ops.group_points.three_interpolate.tiling import tile_weight_gradient
from driving_ops_testing.chips import CHIPS
from driving_ops_testing.tiling import (
    CHANNEL_COUNTS,
    assert_covers_once,
    assert_fits,
    assert_tiles_cover,
)

pytestmark = pytest.mark.parametrize("chip", CHIPS, ids=str)
SIZES = list(itertools.product([0, 1, 8, 100], [0, 1, 1024, 1025, 4097, 20000, 65536, 10**7]))


@pytest.mark.parametrize("form", [{}, {"weighted": True}, {"stacked": True}], ids=str)
def test_grouping(chip, form):
    dtypes = torch.float32, torch.bfloat16
    for (batches, slots), channels, dtype in itertools.product(SIZES, CHANNEL_COUNTS, dtypes):
        tiling = tile_grouping(batches, channels, slots, dtype, chip, **form)
        tile = tiling.tile
        assert_covers_once(tile.split, chip)
        assert_tiles_cover(slots, tile.tile_rows, tile.row_tiles)
        assert 0 <= tile.channel_tiles * tile.tile_channels - channels < tile.tile_channels
        assert tile.split.tasks == batches * tile.row_tiles * tile.channel_tiles
        assert channels % tile.alignment == slots % tiling.line_alignment == 0
        assert_fits(tile.tile_rows * tile.tile_channels * 4, chip)


def test_weight_gradient(chip):
    for (batches, targets), channels in itertools.product(SIZES, CHANNEL_COUNTS):
        tile = tile_weight_gradient(batches, channels, targets, torch.float32, chip).tile
        assert_covers_once(tile.split, chip)
        assert_tiles_cover(targets, tile.tile_rows, tile.row_tiles)
        assert 0 <= tile.channel_tiles * tile.tile_channels - channels < tile.tile_channels
        assert tile.split.tasks == batches * tile.row_tiles


def test_batched_rows(chip):
    for clouds, rows in SIZES:
        balls = tile_balls(clouds, clouds * rows, chip, stacked=False)
        neighbours = tile_knn(clouds, clouds * rows, 16, chip)
        keys = tile_keys(clouds, clouds * rows, chip, stacked=False)
        for split, tile in (
            (balls.split, balls.tile_centres),
            (neighbours.split, neighbours.tile_centres),
            (keys.split, keys.lanes),
        ):
            assert_covers_once(split, chip)
            assert split.tasks == clouds * -(-rows // tile)


def test_stacked_clouds_have_enough_tasks_whatever_their_counts(chip):
    tile = tile_balls(1, 1, chip, stacked=True).tile_centres
    for *counts, uncounted in itertools.product([0, 1, tile - 1, tile, tile + 1], repeat=4):
        needed = sum(-(-count // tile) for count in (*counts, uncounted))
        assert needed <= cloud_tasks(3, sum(counts) + uncounted, tile, stacked=True)


def test_sampling(chip):
    for batches, points in [*SIZES, (1, 2**31 - 1), (100, 2**24 + 1)]:
        tiling = tile_sampling(batches, points, chip)
        assert_covers_once(tiling.split, chip)
        assert_fits(tiling.lanes * 12, chip)
        assert tiling.split.tasks == (batches * tiling.parts if points else 0)
        size = tiling.points_per_part
        assert points == 0 or (tiling.parts - 1) * size < points <= tiling.parts * size
        assert size % tiling.lanes == 0
        assert tiling.parts <= (MOST_PARTS if tiling.variant == "stepping" else 1)
        assert (tiling.variant == "resident") == (points <= tiling.lanes)
        assert (tiling.variant == "streaming") == (0 < points <= tiling.kept)
        assert (tiling.variant == "stepping") == (chip.kind == "npu" and points > 65536)
        assert chip.kind == "cuda" or size <= 2**24


def test_sampling_lanes_are_within_twice_the_cloud(chip):
    for points in range(17 if chip.kind == "cuda" else 129, 20000, 16):
        tiling = tile_sampling(1, points, chip)
        assert tiling.points_per_part < 2 * points


def test_pruning(chip):
    for batches, points in [*SIZES, (1, 2**23), (1, 2**23 + 1)]:
        tiling = tile_pruning(batches, points, chip)
        assert (tiling is not None) == (chip.kind == "cuda" and 15360 <= points <= 2**23)
        if tiling:
            assert_covers_once(tiling.split, chip)
            assert_tiles_cover(points, tiling.lanes, tiling.tiles)
            assert tiling.tiles <= tiling.most_tiles <= 8 * 32 * tiling.warps
