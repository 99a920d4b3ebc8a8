"""Internal: tilings of this package's own kernels. Pooling uses the shared segment tiling."""

from dataclasses import dataclass

import torch

from ._runtime.accelerator.device import DeviceLimits
from ._runtime.accelerator.tiling import (
    RowTiling,
    Split,
    ceil_div,
    split_tasks,
    tile_rows,
)

# What the index kernels and the frustum kernel keep alive for each lane.
INDEX_BYTES, FRUSTUM_BYTES = 64, 256


@dataclass(frozen=True)
class GatherTiling:
    """Tasks that each read gathered rows, `rows_at_once` by `tile.tile_channels` at a time.

    The NPU reads one row at a time, since only that is a contiguous copy.
    """

    split: Split
    rows_at_once: int
    tile: RowTiling


def tile_row_walks(
    walks: int, channels: int, dtype: torch.dtype, limits: DeviceLimits
) -> GatherTiling:
    """One task for each walk over rows, such as a pixel's ray, and each channel tile."""
    tile = _gather_tile(walks, channels, dtype, limits)
    split = split_tasks(walks * tile.channel_tiles, limits)
    return GatherTiling(split, _rows_at_once(tile, limits), tile)


def tile_dots(count: int, channels: int, dtype: torch.dtype, limits: DeviceLimits) -> GatherTiling:
    """One task for each `rows_at_once` dot products; it takes all their channel tiles in turn."""
    tile = _gather_tile(count, channels, dtype, limits)
    rows = _rows_at_once(tile, limits)
    return GatherTiling(split_tasks(ceil_div(count, rows), limits), rows, tile)


def _gather_tile(rows: int, channels: int, dtype: torch.dtype, limits: DeviceLimits) -> RowTiling:
    return tile_rows(rows, channels, dtype, limits, live_tiles=4, most_rows=64)


def _rows_at_once(tile: RowTiling, limits: DeviceLimits) -> int:
    return 1 if limits.kind == "npu" else tile.tile_rows
