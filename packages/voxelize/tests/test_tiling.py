"""The accelerator plans, and that the launches follow them."""

import pytest
import torch
from clouds import SMALL, cloud

from driving_ops import voxelize
from driving_ops.voxelize._runtime.accelerator.device import device_limits
from driving_ops.voxelize._runtime.accelerator.lanes import LANE_BYTES, tile_lanes
from driving_ops.voxelize.hard_voxelize.tiling import tile_points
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
def test_point_rows_are_covered_once(chip, dtype):
    for features in (3, 4, 5, *tiling.CHANNEL_COUNTS):
        assert tile_points(0, features, dtype, chip).split.programs == 0
        for count in COUNTS:
            tiling.assert_row_tiling(
                tile_points(count, features, dtype, chip), chip, count, features
            )


def test_hard_voxelize_launches_its_plans(log):
    points = cloud(300)
    voxelize.hard_voxelize(points, *SMALL, 1, 2)
    limits = device_limits(points.device)
    items, rows = tile_lanes(1, 300, limits), tile_points(300, 4, points.dtype, limits)
    tiling.assert_launched(log.launches[0], items.split, LANES=items.lanes)
    tiling.assert_launched(
        log.launches[-1], rows.split, ROWS=rows.tile_rows, CHANNELS=rows.tile_channels
    )


def test_empty_input_launches_nothing(log):
    points = torch.zeros(0, 4, requires_grad=True)
    voxelize.hard_voxelize(points, *SMALL, 2, 9).voxels.sum().backward()
    voxelize.voxelize_batch([points, points], *SMALL, 2, 9, reduce="mean")
    voxelize.unique_voxel(voxelize.point_to_voxel(points, *SMALL))
    assert log.launches == []


def test_fixed_shapes_never_wait_for_the_device(log):
    points, coors = cloud(9).requires_grad_(), torch.randint(2, (9, 4))
    voxelize.dynamic_voxelize(points, *SMALL)
    voxelize.voxel_to_point(voxelize.point_to_voxel(points, *SMALL), *SMALL)
    voxelize.pillar_scatter(points, coors, 2, (2, 2)).sum().backward()
    assert log.launches
    assert log.synchronisations == []


@pytest.mark.parametrize(
    "call",
    [
        lambda x: voxelize.hard_voxelize(x, *SMALL, 2, 9).voxels.sum().backward(),
        lambda x: voxelize.voxelize_batch([x, x], *SMALL, 2, 9, reduce="mean")[0].sum().backward(),
        lambda x: voxelize.unique_voxel(voxelize.point_to_voxel(x, *SMALL)),
    ],
)
def test_a_length_costs_one_wait(log, call):
    call(cloud(9).requires_grad_())
    # A batch's offsets are made on the host, and sent without waiting.
    assert [name for name in log.synchronisations if name != "tensor"] == ["__int__"]
