"""The tiling of sums and maxima over segments. `segment_walk_kernels.py` explains the terms."""

import math
from dataclasses import dataclass, replace
from typing import Any

import torch

from .device import DeviceLimits
from .tiling import RowTiling, Split, ceil_div, split_tasks, tile_gathers

# A segment's owner reads up to two chunks' worth of loose items, and one total for each whole
# chunk. Shorter chunks would lighten the first part, and longer ones the second.
CHUNK = 128
# The groups whose offsets one task finds.
OFFSET_LANES = 256
# The NPU copies a row for each lane of a step, used or not, so its steps are shorter than a tile.
_NPU_STEP_ROWS = 16


@dataclass(frozen=True)
class SegmentTiling:
    """The two launches of a reduction."""

    prepare: Split  # of the first launch: enough programs for the chunks, and for the offsets
    chunks: int
    tile: RowTiling  # of the result, which the second launch writes
    step_rows: int  # the rows that one step reads from a single segment
    on_npu: bool

    @property
    def constants(self) -> dict[str, Any]:
        """The compile-time arguments that both launches take."""
        return {
            "ROWS": self.step_rows,
            "CHANNELS": self.tile.tile_channels,
            "ALIGNMENT": self.tile.alignment,
            "CHUNK": CHUNK,
            "NPU": self.on_npu,
        }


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
    live_tiles = 8 if with_winners else 4
    tile = tile_gathers(segments, channels, dtype, limits, live_tiles=live_tiles, batches=batches)
    on_npu = limits.kind == "npu"
    if on_npu and with_winners and 64 < tile.tile_channels < 128:
        # ascendnpu-ir 1.1.0 crashes on a 950's maximum over such a width, so take a divisor of it.
        width = math.gcd(tile.tile_channels, 64)
        channel_tiles = ceil_div(channels, width)
        split = split_tasks(batches * tile.row_tiles * channel_tiles, limits)
        tile = replace(tile, split=split, tile_channels=width, channel_tiles=channel_tiles)
    chunks = items // CHUNK
    tasks = max(chunks * tile.channel_tiles, ceil_div(offsets, OFFSET_LANES))
    step_rows = min(tile.tile_rows, _NPU_STEP_ROWS) if on_npu else tile.tile_rows
    return SegmentTiling(split_tasks(tasks, limits), chunks, tile, step_rows, on_npu)
