import itertools

import pytest
import torch

from driving_ops.group_points.furthest_point_sample.tiling import tile_sampling
from driving_ops.group_points.group_points.tiling import tile_grouping
from driving_ops.group_points.knn.tiling import tile_search
from driving_ops_testing.chips import CHIPS
from driving_ops_testing.tiling import (
    CHANNEL_COUNTS,
    assert_covers_once,
    assert_fits,
    assert_row_tiling,
    assert_tiles_cover,
)

pytestmark = pytest.mark.parametrize("chip", CHIPS, ids=str)
SIZES = list(itertools.product([0, 1, 8, 100], [0, 1, 1024, 1025, 4097, 20000, 10**7]))


def test_grouping(chip):
    dtypes = torch.float32, torch.bfloat16
    for (batches, slots), channels, dtype in itertools.product(SIZES, CHANNEL_COUNTS, dtypes):
        tiling = tile_grouping(batches, channels, slots, dtype, chip)
        assert_row_tiling(tiling, chip, slots, channels, batches)


def test_search(chip):
    for batches, centres in SIZES:
        tiling = tile_search(batches, centres, chip)
        assert_covers_once(tiling.split, chip)
        assert_tiles_cover(centres, tiling.tile_centres, tiling.centre_tiles)
        assert tiling.split.tasks == batches * tiling.centre_tiles
        assert_fits(tiling.tile_centres * tiling.tile_points * 32, chip)


def test_sampling(chip):
    for batches, points in SIZES:
        tiling = tile_sampling(batches, points, chip)
        assert_covers_once(tiling.split, chip)
        assert_fits(tiling.lanes * 16, chip)
        assert tiling.split.tasks == (batches * tiling.parts if points else 0)
        size = tiling.points_per_part
        assert points == 0 or (tiling.parts - 1) * size < points <= tiling.parts * size
        assert size % tiling.lanes == 0
        assert tiling.parts <= (chip.cores if tiling.variant == "stepping" else 1)
        assert (tiling.variant == "resident") == (points <= tiling.lanes)
        assert tiling.variant != ("sweeping" if chip.kind == "npu" else "stepping")
