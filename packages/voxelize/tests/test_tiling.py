"""The accelerator plans."""

import pytest

from driving_ops.voxelize._runtime.accelerator.lanes import LANE_BYTES, tile_lanes
from driving_ops.voxelize.hard_voxelize.tiling import plan_hash, tile_points, tile_voxels
from driving_ops_testing import tiling
from driving_ops_testing.chips import CHIPS

each_chip = pytest.mark.parametrize("chip", CHIPS, ids=lambda chip: chip.name)
COUNTS = 1, 255, 256, 257, 513, 17_238, 264_140, 2**31 - 1


@each_chip
def test_items_are_covered_once(chip):
    assert tile_lanes(1, 0, chip).split.programs == 0
    for count in COUNTS:
        plan = tile_lanes(1, count, chip)
        tiling.assert_covers_once(plan.split, chip)
        tiling.assert_tiles_cover(count, plan.lanes, plan.split.tasks)
        tiling.assert_fits(plan.lanes * LANE_BYTES[chip.kind], chip)


@each_chip
@pytest.mark.parametrize("tile", [tile_points, tile_voxels])
def test_rows_are_covered_once(chip, dtype, tile):
    for features in (3, 4, 5, *tiling.CHANNEL_COUNTS):
        assert tile(0, features, dtype, chip).split.programs == 0
        for count in COUNTS:
            tiling.assert_row_tiling(tile(count, features, dtype, chip), chip, count, features)


@each_chip
def test_a_hash_table_keeps_room_and_its_entries_fit(chip):
    for count in COUNTS:
        for keys in 1, 1440 * 1440 * 40, 2**45, 2**62:
            if table := plan_hash(count, keys, 10, chip):
                assert 1.5 * count <= 2**table.bits <= 3 * count
                assert count < 2**table.point_bits <= 2**62 // keys
