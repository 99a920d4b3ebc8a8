"""The plans of the convolution and of pooling cover their work, in bounded memory."""

from itertools import product

import pytest
import torch

from driving_ops.sparse_conv.sparse_conv import tiling
from driving_ops.sparse_conv.sparse_max_pool.tiling import tile_pooling
from driving_ops_testing.chips import CHIPS, CHIPS_BY_NAME
from driving_ops_testing.tiling import CHANNEL_COUNTS, assert_covers_once, assert_fits

ROWS = 0, 1, 1024, 1025, 400_000, 2**31 - 1
CHANNELS = (4, 16), (5, 70), (64, 64), (256, 256), (5000, 1), (1, 5000)
TAPS = 1, 27, 2**16
NUMBERS = [
    (torch.float16, "ieee"),
    (torch.float32, "ieee"),
    (torch.float32, "tf32"),
    (torch.float64, "ieee"),
]


def tiles(size, tile):
    return -(-size // tile)


def assert_bounded(items, item_bytes):
    assert items == 1 or items * item_bytes <= tiling.SCRATCH_BYTES


def test_convolution():
    for rows, (inputs, outputs), (dtype, precision) in product(ROWS, CHANNELS, NUMBERS):
        layout = tiling.weight_layout(torch.empty(outputs, 27, inputs, dtype=dtype, device="meta"))
        plan = tiling.tile_convolution(rows, inputs, outputs, dtype, precision, layout)
        assert plan.split.programs == tiles(rows, plan.rows) * tiles(outputs, plan.out_channels)
        assert inputs % plan.in_alignment == outputs % plan.out_alignment == 0
        factors = plan.in_channels * (plan.rows + plan.out_channels)
        assert_fits(3 * factors * dtype.itemsize, CHIPS_BY_NAME["sm_120"])


def test_weight_gradient():
    for rows, taps, (inputs, outputs), numbers in product(ROWS[1:], TAPS, CHANNELS, NUMBERS):
        plan = tiling.tile_weight_gradient(rows, taps, inputs, outputs, *numbers)
        assert_covers_once(plan.split, CHIPS_BY_NAME["sm_120"])
        per_tap = tiles(inputs, plan.in_channels) * tiles(outputs, plan.out_channels)
        assert plan.split.programs == plan.sums * taps * per_tap
        assert 1 <= plan.sums <= tiles(rows, plan.rows * tiling.STEPS_PER_MASK)
        assert_bounded(plan.sums, outputs * taps * inputs * max(numbers[0].itemsize, 4))


@pytest.mark.parametrize(
    ("strides", "expected"),
    [
        ((1728, 64, 1), ("in", 8)),
        ((1755, 65, 1), ("in", 1)),
        ((1, 768, 12), ("out", 4)),
        ((3456, 128, 2), ("neither", 1)),
    ],
)
def test_weight_layout(strides, expected):
    weight = torch.empty_strided((12, 27, 64), strides, dtype=torch.float16, device="meta")
    assert tiling.weight_layout(weight) == expected


def test_the_npus_blocks():
    for rows, taps, (inputs, outputs) in product(ROWS, TAPS, CHANNELS):
        width = taps * inputs
        forward = tiling.block_convolution(rows, width, torch.float16)
        assert 1 <= forward.rows <= max(rows, 1)
        assert_bounded(forward.rows, width * 2)
        backward = tiling.block_weight_gradient(rows, width, outputs)
        assert 1 <= backward.rows < max(rows, 1) + backward.part_rows
        assert_bounded(backward.rows, max(width, outputs) * 4)
        assert_bounded(backward.parts, width * outputs * 4)


def test_a_models_layer_takes_few_blocks_and_fills_a_card():
    assert tiles(40_000, tiling.block_convolution(40_000, 27 * 64, torch.float16).rows) == 3
    assert tiles(40_000, tiling.block_weight_gradient(40_000, 27 * 64, 64).rows) == 5
    card = CHIPS_BY_NAME["sm_90"]
    plan = tiling.tile_weight_gradient(40_000, 27, 64, 64, torch.float16, "ieee")
    assert plan.split.programs > 4 * card.cores


@pytest.mark.parametrize("chip", CHIPS, ids=str)
def test_pooling_and_sums(chip):
    for rows, channels in product(ROWS, CHANNEL_COUNTS):
        pooling = tile_pooling(rows, channels, torch.float32, chip)
        sums = tiling.tile_sums(rows, channels, torch.float32, chip)
        for plan, row_tasks in ((pooling, tiles(rows, pooling.tile_rows)), (sums, rows)):
            assert_covers_once(plan.split, chip)
            assert plan.split.tasks == row_tasks * tiles(channels, plan.tile_channels)
            assert_fits(4 * plan.tile_rows * plan.tile_channels * 4, chip)
