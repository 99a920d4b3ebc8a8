import math

import pytest
import torch
from runtime.accelerator.device import device_limits
from runtime.accelerator.segment_tiling import tile_segments
from runtime.accelerator.tiling import split_tasks, tile_rows

from driving_ops_testing.chips import CHIPS, ChipDriver
from driving_ops_testing.tiling import (
    CHANNEL_COUNTS,
    assert_covers_once,
    assert_row_tiling,
    assert_tiles_cover,
)

pytest.importorskip("hypothesis")
from hypothesis import given
from hypothesis import strategies as st

sizes = st.integers(0, 300) | st.integers(0, 2**26)
channel_counts = st.sampled_from(CHANNEL_COUNTS) | st.integers(0, 5000)
dtypes = st.sampled_from([torch.float16, torch.float32, torch.float64])
every_chip = pytest.mark.parametrize("chip", CHIPS, ids=lambda chip: chip.name)


@every_chip
@given(tasks=sizes)
def test_every_task_has_one_program(chip, tasks):
    split = split_tasks(tasks, chip)
    assert split.tasks == tasks
    assert_covers_once(split, chip)


@every_chip
@given(rows=sizes, channels=channel_counts, dtype=dtypes, live=st.integers(1, 8))
def test_row_tiles_cover_and_fit(chip, rows, channels, dtype, live):
    tiling = tile_rows(rows, channels, dtype, chip, live_tiles=live, batches=3)
    assert_row_tiling(tiling, chip, rows, channels, batches=3)
    one_row = tile_rows(1, channels, dtype, chip, live_tiles=live)
    assert (tiling.tile_rows, tiling.tile_channels) == (one_row.tile_rows, one_row.tile_channels)


@every_chip
@given(segments=sizes, items=sizes, channels=channel_counts, dtype=dtypes, winners=st.booleans())
def test_segment_plans_cover_and_fit(chip, segments, items, channels, dtype, winners):
    tiling = tile_segments(segments, items, channels, dtype, chip, with_winners=winners)
    tile = tiling.tile
    assert_covers_once(tiling.prepare, chip)
    assert_covers_once(tile.split, chip)
    assert_tiles_cover(segments, tile.tile_rows, tile.row_tiles)
    assert tile.channel_tiles == math.ceil(channels / tile.tile_channels)
    assert tile.split.tasks == tile.row_tiles * tile.channel_tiles
    assert tiling.prepare.tasks == tiling.chunks * tile.channel_tiles


@every_chip
def test_limits_come_from_the_driver(chip, monkeypatch):
    pytest.importorskip("triton")
    monkeypatch.setattr("runtime.accelerator.device.active_driver", lambda: ChipDriver(chip))
    limits = device_limits.__wrapped__(torch.device("cpu"))
    assert limits._asdict().items() <= vars(chip).items()
