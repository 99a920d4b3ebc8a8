"""The tiling of sums and maxima over segments. `segment_walk_kernels.py` explains the terms."""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch

from .device import DeviceLimits
from .tiling import (
    ALIGNMENT_BYTES,
    RowTiling,
    Split,
    ceil_div,
    power_of_two,
    split_tasks,
    tile_gathers,
    tile_length,
)

# A segment's owner reads up to two chunks' worth of loose items, and one total for each whole
# chunk. Shorter chunks would lighten the first part, and longer ones the second.
CHUNK = 128
# The groups whose offsets one task finds.
OFFSET_LANES = 256
# The NPU copies a row for each lane of a step, used or not, so its steps are shorter than a tile.
_NPU_STEP_ROWS = 16
# In a taller tile, more lanes would idle beside its longest segment.
_NPU_MOST_SEGMENTS = 64


class SegmentTiling(NamedTuple):
    """The two launches of a reduction."""

    prepare: Split  # of the first launch: enough programs for the chunks, and for the offsets
    chunks: int
    tile: RowTiling  # of the result, which the second launch writes
    constants: Mapping[str, Any]  # the compile-time arguments that both launches take


def tile_segments(
    segments: int,
    items: int,
    channels: int,
    dtype: torch.dtype,
    limits: DeviceLimits,
    *,
    with_winners: bool = False,
    batches: int = 1,
    offsets: int = 0,
) -> SegmentTiling:
    """Plans a reduction to `[batches, segments, channels]`.

    Its first launch cuts `items` items into chunks, and finds `offsets` offsets. A maximum is
    `with_winners`, which doubles the tiles that it keeps on chip.
    """
    height, channel_tiles, constants = _tile_shape(channels, dtype, limits, with_winners)
    row_tiles, chunks = ceil_div(segments, height), items // CHUNK
    tile = RowTiling(
        split=split_tasks(batches * row_tiles * channel_tiles, limits),
        tile_rows=height,
        tile_channels=constants["CHANNELS"],
        row_tiles=row_tiles,
        channel_tiles=channel_tiles,
        alignment=constants["ALIGNMENT"],
    )
    tasks = max(chunks * channel_tiles, ceil_div(offsets, OFFSET_LANES))
    return SegmentTiling(split_tasks(tasks, limits), chunks, tile, constants)


@functools.cache
def _tile_shape(
    channels: int, dtype: torch.dtype, limits: DeviceLimits, with_winners: bool
) -> tuple[int, int, Mapping[str, Any]]:
    """The segments in a tile, the tiles across the channels, and `SegmentTiling.constants`."""
    # On CUDA, each element of an unaligned row takes registers for an address of its own.
    keeps_addresses = limits.kind == "cuda" and channels * dtype.itemsize % ALIGNMENT_BYTES != 0
    live_tiles = 8 if with_winners or keeps_addresses else 4
    tile = tile_gathers(0, channels, dtype, limits, live_tiles=live_tiles)
    height = step_rows = tile.tile_rows
    if limits.kind == "npu":
        # A step's instructions serve all its rows, so narrower rows come in taller tiles.
        row_bytes = power_of_two(tile.tile_channels) * 4 * live_tiles
        height = min(tile_length(row_bytes, limits), _NPU_MOST_SEGMENTS)
        step_rows = min(height, _NPU_STEP_ROWS)
    constants = {
        "ROWS": step_rows,
        "CHANNELS": tile.tile_channels,
        "ALIGNMENT": tile.alignment,
        "CHUNK": CHUNK,
        "NPU": limits.kind == "npu",
    }
    return height, tile.channel_tiles, constants
