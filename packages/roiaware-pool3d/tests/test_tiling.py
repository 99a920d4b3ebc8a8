"""The plans for pairs of points and boxes, on every chip."""

import pytest

from driving_ops.roiaware_pool3d.roiaware_pool3d.tiling import (
    RANK_LANES,
    rois_per_chunk,
    tile_parts,
)
from driving_ops.roiaware_pool3d.tiling import tile_pairs
from driving_ops_testing.chips import CHIPS
from driving_ops_testing.tiling import assert_covers_once, assert_fits, assert_tiles_cover

pytest.importorskip("hypothesis")

from hypothesis import given
from hypothesis import strategies as st


@given(st.integers(0, 9), st.integers(0, 10**6), st.integers(0, 5000), st.booleans())
def test_tiles_cover_every_pair_once_and_fit(batches, points, boxes, whole_rows):
    for chip in CHIPS:
        plan = tile_pairs(batches, points, boxes, chip, whole_rows=whole_rows)
        assert_covers_once(plan.split, chip)
        assert plan.split.tasks == batches * plan.point_tiles * plan.box_tasks
        assert_tiles_cover(points, plan.tile_points, plan.point_tiles)
        if whole_rows:
            assert plan.box_tasks == 1
        else:
            assert_tiles_cover(boxes, plan.tile_boxes, plan.box_tasks)
        assert_fits(plan.tile_points * plan.tile_boxes * 32, chip)


@given(st.integers(1, 2**31 - 1), st.integers(1, 2**31 - 1))
def test_a_chunk_is_one_roi_or_has_bounded_scratch(points, cells):
    rois = rois_per_chunk(points, cells)
    assert rois == 1 or 0 < rois * max(points, cells) <= 2**24


def test_part_a2_is_one_chunk():
    assert rois_per_chunk(16384, 14**3) >= 128


@given(st.integers(1, 200), st.integers(1, 10**7), st.integers(1, 10**6))
def test_parts_cover_the_points_with_few_counters(rois, points, cells):
    for chip in CHIPS:
        plan = tile_parts(rois, points, cells, chip)
        assert_covers_once(plan.split, chip)
        assert plan.split.tasks == rois * plan.parts
        assert plan.part_points % RANK_LANES == 0
        assert (plan.parts - 1) * plan.part_points < points <= plan.parts * plan.part_points
        assert plan.parts * cells <= points + cells


def test_programs_share_the_points_of_a_lone_cell():
    for chip in CHIPS:
        assert tile_parts(1, 10**6, 1, chip).split.programs >= chip.cores * 0.9
