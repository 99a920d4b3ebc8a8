"""How a convolution and its gradients are cut: into CUDA's tiles, and into the NPU's blocks."""

from dataclasses import dataclass
from functools import cache
from math import gcd
from typing import Literal, NamedTuple

import torch

from .._runtime.accelerator.device import DeviceLimits
from .._runtime.accelerator.tiling import (
    RowTiling,
    Split,
    ceil_div,
    power_of_two,
    split_tasks,
    tile_rows,
)
from .._runtime.dtypes import sum_dtype

# The most that any one temporary takes, unless a single weight or gathered row is larger.
SCRATCH_BYTES = 64 * 2**20
# A gradient is summed over this many rows at a time, and those sums are then added in order.
PART_ROWS = 1024
# CUDA notes the steps that have work in the bits of an int32.
STEPS_PER_MASK = 32

_ACCESS_BYTES = 16  # the most that a CUDA thread loads at once
_NARROWEST = 16  # side of a `tl.dot`

Precision = Literal["tf32", "ieee"]


class WeightLayout(NamedTuple):
    """What lets CUDA load several elements of a weight at once."""

    dense_axis: Literal["in", "out", "neither"]  # the channels that lie side by side
    alignment: int  # divides their count and the other two strides


class _Sides(NamedTuple):
    """Of the largest product `[left, summed] @ [summed, right]` that a program takes at once."""

    left: int
    summed: int
    right: int


@dataclass(frozen=True)
class ProductTiling:
    """CUDA's tiles. The kernels say what a task is."""

    split: Split
    rows: int
    in_channels: int
    out_channels: int
    in_alignment: int
    out_alignment: int
    sums: int = 1  # of a weight's gradient, which take the parts in turns


@dataclass(frozen=True)
class Blocks:
    """The NPU gathers the neighbours of `parts * part_rows` outputs at a time."""

    parts: int
    part_rows: int

    @property
    def rows(self) -> int:
        return self.parts * self.part_rows


def weight_layout(weight: torch.Tensor) -> WeightLayout:
    out_channels, _, in_channels = weight.shape
    out_stride, tap_stride, in_stride = weight.stride()
    if in_stride == 1:
        return WeightLayout("in", _alignment(weight.dtype, in_channels, tap_stride, out_stride))
    if out_stride == 1:
        return WeightLayout("out", _alignment(weight.dtype, out_channels, tap_stride, in_stride))
    return WeightLayout("neither", 1)


def tile_convolution(
    outputs: int,
    in_channels: int,
    out_channels: int,
    dtype: torch.dtype,
    precision: Precision,
    layout: WeightLayout,
    limits: DeviceLimits,
) -> ProductTiling:
    alignments = _alignment(dtype, in_channels), _alignment(dtype, out_channels)
    rows, summed, right = _largest_product(dtype, precision, min(*alignments, layout.alignment))
    in_tile, out_tile = _side(in_channels, summed), _side(out_channels, right)
    split = split_tasks(ceil_div(outputs, rows) * ceil_div(out_channels, out_tile), limits)
    return ProductTiling(split, rows, in_tile, out_tile, *alignments)


def tile_weight_gradient(
    outputs: int,
    taps: int,
    in_channels: int,
    out_channels: int,
    dtype: torch.dtype,
    precision: Precision,
    limits: DeviceLimits,
) -> ProductTiling:
    """The order of the sums follows the sizes alone, and not the card."""
    alignments = _alignment(dtype, in_channels), _alignment(dtype, out_channels)
    left, summed, right = _largest_product(dtype, precision, min(alignments))
    rows = min(summed, PART_ROWS // STEPS_PER_MASK)
    out_tile, in_tile = _side(out_channels, left), _side(in_channels, right)
    weight_bytes = out_channels * taps * in_channels * sum_dtype(dtype).itemsize
    sums = min(ceil_div(outputs, rows * STEPS_PER_MASK), _fitting(weight_bytes))
    tiles = ceil_div(out_channels, out_tile) * ceil_div(in_channels, in_tile)
    split = split_tasks(sums * taps * tiles, limits)
    return ProductTiling(split, rows, in_tile, out_tile, *alignments, sums)


def block_convolution(outputs: int, row_values: int, dtype: torch.dtype) -> Blocks:
    """`row_values` counts an output's gathered values, or its results if those are more."""
    return Blocks(1, max(min(outputs, _fitting(row_values * dtype.itemsize)), 1))


def block_weight_gradient(outputs: int, gathered_values: int, out_channels: int) -> Blocks:
    """In float32. Each part of a block adds to a sum of its own, which has the weight's size."""
    row_values = max(gathered_values, out_channels)
    part_rows = min(block_convolution(outputs, row_values, torch.float32).rows, PART_ROWS)
    part_values = max(part_rows * row_values, out_channels * gathered_values)
    parts = min(ceil_div(outputs, part_rows), _fitting(part_values * torch.float32.itemsize))
    return Blocks(max(parts, 1), part_rows)


def tile_sums(sums: int, columns: int, dtype: torch.dtype, limits: DeviceLimits) -> RowTiling:
    """A task for each tile of columns of each sum, which reads `tile_rows` rows at a time."""
    return tile_rows(1, columns, dtype, limits, live_tiles=4, batches=sums, most_rows=64)


def _fitting(item_bytes: int) -> int:
    return max(SCRATCH_BYTES // max(item_bytes, 1), 1)


def _alignment(dtype: torch.dtype, *lengths: int) -> int:
    return gcd(_ACCESS_BYTES // dtype.itemsize, *lengths)


def _side(channels: int, widest: int) -> int:
    return min(power_of_two(max(channels, _NARROWEST)), widest)


@cache
def _largest_product(dtype: torch.dtype, precision: Precision, alignment: int) -> _Sides:
    """What stays in registers, and in the 99 KiB of shared memory that the smallest cards have."""
    if dtype == torch.float64:
        return _Sides(16, 8, 16)
    if dtype == torch.float32 and precision == "ieee":
        return _Sides(64, 16, 64)  # without tensor cores, a thread holds whole rows of both tiles
    if alignment * dtype.itemsize < _ACCESS_BYTES:
        return _Sides(64, 32, 32)  # each narrow load has an address of its own
    return _Sides(64, 128 // dtype.itemsize, 128)
