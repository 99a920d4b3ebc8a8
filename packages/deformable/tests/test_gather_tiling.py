"""The gathers' plans cover their work, and the host launches exactly those."""

from itertools import product

import pytest
import torch
from gather_inputs import aggregation_inputs, attention_inputs

from driving_ops.deformable import deformable_aggregation, multi_scale_deformable_attn
from driving_ops.deformable._runtime.accelerator.device import device_limits
from driving_ops.deformable.aggregation import tiling as aggregation
from driving_ops.deformable.attention import tiling as attention
from driving_ops_testing import tiling
from driving_ops_testing.calls import step
from driving_ops_testing.chips import CHIPS

DEPTHS = *tiling.CHANNEL_COUNTS, 32, 64, 80
DTYPES = torch.float16, torch.float32, torch.float64
each_chip = pytest.mark.parametrize("chip", CHIPS, ids=lambda chip: chip.name)


@each_chip
def test_attention_covers_each_query_and_channel(chip):
    for queries, points, depth, dtype in product((0, 1, 65, 40_000), (1, 6, 8), DEPTHS, DTYPES):
        gather = attention.tile_gather(48, queries, depth, dtype, chip)
        grads = attention.tile_point_grads(48, queries, points, depth, dtype, chip)
        for plan, tasks_per_tile in (gather, gather.tile.channel_tiles), (grads, 1):
            tile = plan.tile
            tiling.assert_covers_once(plan.split, chip)
            tiling.assert_tiles_cover(queries, tile.rows, plan.row_tiles)
            tiling.assert_fits(tile.rows * tile.points * tile.channels * 4 * 8, chip)
            assert plan.split.tasks == 48 * plan.row_tiles * tasks_per_tile
            assert 0 <= tile.channel_tiles * tile.channels - depth < tile.channels
            assert points % tile.points == depth % tile.alignment == 0
            assert chip.kind == "cuda" or (tile.channels % 16 == 0 and tile.channels != tile.rows)


@each_chip
def test_aggregation_covers_each_view_and_channel(chip):
    for views, groups, depth, dtype in product((1, 78, 129, 1800), (1, 8, 131), DEPTHS, DTYPES):
        gather = aggregation.tile_gather(900, views, groups, depth, dtype, chip)
        grads = aggregation.tile_point_grads(900, views, groups, depth, dtype, chip)
        tiles = gather.tile.group_tiles * gather.tile.channel_tiles
        for plan, tasks_per_part in (gather, tiles), (grads, 1):
            tile = plan.tile
            tiling.assert_covers_once(plan.split, chip)
            tiling.assert_tiles_cover(groups, tile.groups, tile.group_tiles)
            tiling.assert_tiles_cover(depth, tile.channels, tile.channel_tiles)
            tiling.assert_fits(tile.groups * tile.channels * 4 * 8, chip)
            assert plan.split.tasks == 900 * plan.parts * tasks_per_part
            assert 0 <= plan.parts * plan.part_views - views < plan.part_views
            assert depth % tile.alignment == 0


def test_attention_launches_its_plans(device_log):
    inputs = attention_inputs(queries=5)
    step(multi_scale_deformable_attn, inputs)
    limits = device_limits(inputs[0].device)
    gather = attention.tile_gather(2, 5, 32, torch.float32, limits)
    grads = attention.tile_point_grads(2, 5, 4, 32, torch.float32, limits)
    for launch, plan in zip(device_log.launches, (gather, grads), strict=True):
        tiling.assert_launched(launch, plan.split, ROWS=plan.tile.rows, CHANNELS=plan.tile.channels)
    assert not device_log.synchronisations


def test_aggregation_launches_its_plans(device_log):
    inputs = aggregation_inputs()
    step(deformable_aggregation, inputs)
    sizes = 2, 4, 8, 32, torch.float32, device_limits(inputs[0].device)
    plans = aggregation.tile_gather(*sizes), aggregation.tile_point_grads(*sizes)
    for launch, plan in zip(device_log.launches, plans, strict=True):
        tiling.assert_launched(launch, plan.split, GROUPS=plan.tile.groups, parts=plan.parts)
    assert not device_log.synchronisations


def test_host_calls(host_calls):
    host_calls(multi_scale_deformable_attn, *attention_inputs()).assert_within(1, 1)
    host_calls(deformable_aggregation, *aggregation_inputs()).assert_within(1, 3)
    shared = aggregation_inputs(anchors=1, points=65)
    shared[3].data[:, :, 1:] = -1
    host_calls(deformable_aggregation, *shared).assert_within(2, 3)
