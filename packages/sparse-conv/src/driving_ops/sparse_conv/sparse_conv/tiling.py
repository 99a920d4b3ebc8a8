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
# A bias's gradient, and a weight's on the NPU, is summed in parts of this many rows.
PART_ROWS = 1024
# CUDA notes the steps that have work in the bits of an int32.
STEPS_PER_MASK = 32

_ACCESS_BYTES = 16  # the most that a CUDA thread loads at once
_LONG_ROW = 1024
_NARROWEST = 16  # side of a `tl.dot`

Precision = Literal["tf32", "ieee"]


class WeightLayout(NamedTuple):
    """What lets CUDA load several elements of a weight at once."""

    dense_axis: Literal["in", "out", "neither"]  # the channels that lie side by side
    alignment: int  # divides their count, the other two strides and the offset in storage


class _Tile(NamedTuple):
    """The most that a program multiplies at once."""

    rows: int
    in_channels: int
    out_channels: int


# The convolution's tile and the weight gradient's. They stay in registers, and in the 99 KiB of
# shared memory that the smallest cards have.
_TILES = {
    "half": (_Tile(64, 64, 128), _Tile(32, 128, 64)),
    # Rounding the factors takes registers, so a wider tile for the gradient would spill.
    "tf32": (_Tile(64, 32, 128), _Tile(32, 64, 64)),
    # Without tensor cores, a thread holds whole lines of both factors.
    "ieee": (_Tile(64, 16, 64), _Tile(16, 64, 64)),
    # Each narrow load has an address of its own.
    "unaligned": (_Tile(64, 16, 32), _Tile(32, 32, 32)),
    "float64": (_Tile(16, 8, 16), _Tile(8, 16, 16)),
}


@dataclass(frozen=True)
class ProductTiling:
    """CUDA's tiles, which are the same on every card. The kernels say what a program does."""

    split: Split
    rows: int
    in_channels: int
    out_channels: int
    in_alignment: int
    out_alignment: int
    sums: int = 1  # of a weight's gradient, which take the parts in turns

    @property
    def warps(self) -> int:
        """With four, some Tritons spill the convolution's widest tile."""
        return 8 if self.out_channels > 64 else 4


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
    of_taps = _alignment(weight.dtype, int(weight.storage_offset()), tap_stride)
    if in_stride == 1:
        return WeightLayout("in", gcd(of_taps, in_channels, out_stride))
    if out_stride == 1:
        return WeightLayout("out", gcd(of_taps, out_channels, in_stride))
    return WeightLayout("neither", 1)


def tile_convolution(
    outputs: int,
    in_channels: int,
    out_channels: int,
    dtype: torch.dtype,
    precision: Precision,
    layout: WeightLayout,
) -> ProductTiling:
    alignments = _alignment(dtype, in_channels), _alignment(dtype, out_channels)
    largest, _ = _largest_tiles(dtype, precision, min(*alignments, layout.alignment))
    rows, in_tile, out_tile = _narrowed(largest, in_channels, out_channels)
    split = _a_program_each(ceil_div(outputs, rows) * ceil_div(out_channels, out_tile))
    return ProductTiling(split, rows, in_tile, out_tile, *alignments)


def tile_weight_gradient(
    outputs: int,
    taps: int,
    in_channels: int,
    out_channels: int,
    dtype: torch.dtype,
    precision: Precision,
) -> ProductTiling:
    alignments = _alignment(dtype, in_channels), _alignment(dtype, out_channels)
    _, largest = _largest_tiles(dtype, precision, min(alignments))
    rows, in_tile, out_tile = _narrowed(largest, in_channels, out_channels)
    weight_bytes = out_channels * taps * in_channels * sum_dtype(dtype).itemsize
    sums = min(ceil_div(outputs, rows * STEPS_PER_MASK), _fitting(weight_bytes))
    tiles = ceil_div(out_channels, out_tile) * ceil_div(in_channels, in_tile)
    split = _a_program_each(sums * taps * tiles)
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
    tiling = tile_rows(1, columns, dtype, limits, live_tiles=4, batches=sums, most_rows=64)
    if limits.kind == "cuda" or columns <= _LONG_ROW:
        return tiling
    # A weight's sums are a few long rows, and each copy costs the NPU a wait.
    rows, tiles = tiling.tile_rows * tiling.tile_channels // _LONG_ROW, ceil_div(columns, _LONG_ROW)
    return RowTiling(split_tasks(sums * tiles, limits), rows, _LONG_ROW, 1, tiles, tiling.alignment)


def _a_program_each(tasks: int) -> Split:
    """A loop over tasks would cost a thread some 70 registers, for what is hoisted out of it."""
    return Split(tasks, programs=tasks, tasks_per_program=1)


def _fitting(item_bytes: int) -> int:
    return max(SCRATCH_BYTES // max(item_bytes, 1), 1)


def _alignment(dtype: torch.dtype, *lengths: int) -> int:
    return gcd(_ACCESS_BYTES // dtype.itemsize, *lengths)


def _largest_tiles(dtype: torch.dtype, precision: Precision, alignment: int) -> tuple[_Tile, _Tile]:
    if dtype == torch.float64:
        return _TILES["float64"]
    if alignment * dtype.itemsize < _ACCESS_BYTES:
        return _TILES["unaligned"]
    return _TILES[precision if dtype == torch.float32 else "half"]


@cache
def _narrowed(largest: _Tile, in_channels: int, out_channels: int) -> _Tile:
    return _Tile(
        largest.rows,
        min(power_of_two(max(in_channels, _NARROWEST)), largest.in_channels),
        min(power_of_two(max(out_channels, _NARROWEST)), largest.out_channels),
    )
