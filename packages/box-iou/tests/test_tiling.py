"""The plans cover their work once and fit, on every chip."""

import pytest
import torch

from driving_ops.box_iou.bev_nms.tiling import BLOCK_BOXES, tile_blocks
from driving_ops.box_iou.tiling import LIVE_GRADIENT_VALUES, LIVE_VALUES, tile_aligned, tile_pairs
from driving_ops_testing.chips import CHIPS
from driving_ops_testing.tiling import assert_covers_once, assert_fits, assert_tiles_cover

pytest.importorskip("hypothesis")

from hypothesis import given
from hypothesis import strategies as st

DTYPES = st.sampled_from([torch.float32, torch.float64])


@given(st.integers(0, 10**6), st.integers(0, 10**4), DTYPES)
def test_all_pairs(rows, columns, dtype):
    for chip in CHIPS:
        plan = tile_pairs(rows, columns, dtype, chip)
        assert_covers_once(plan.split, chip)
        assert plan.split.tasks == plan.row_tiles * plan.column_tiles
        assert_tiles_cover(rows, plan.tile_rows, plan.row_tiles)
        assert_tiles_cover(columns, plan.tile_columns, plan.column_tiles)
        assert_fits(plan.tile_rows * plan.tile_columns * LIVE_VALUES * dtype.itemsize, chip)


@given(st.integers(0, 10**8), DTYPES)
def test_aligned_pairs(pairs, dtype):
    for chip in CHIPS:
        plan = tile_aligned(2, pairs, dtype, chip)
        assert_covers_once(plan.split, chip)
        assert_tiles_cover(pairs, plan.lanes, plan.split.tasks // 2)
        assert_fits(plan.lanes * LIVE_GRADIENT_VALUES * dtype.itemsize, chip)


@given(st.integers(0, 10**5), DTYPES)
def test_blocks_of_suppression(boxes, dtype):
    for chip in CHIPS:
        covered = 0
        for block in tile_blocks(boxes, dtype, chip):
            assert block.first == covered
            assert 1 <= block.count <= BLOCK_BOXES
            assert (block.earlier.tasks > 0) == (covered > 0)
            assert_covers_once(block.earlier, chip)
            assert block.greedy.programs == 1
            covered += block.count
        assert covered == boxes
