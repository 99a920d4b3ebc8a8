"""Pure plans for measuring boxes on an accelerator."""

from dataclasses import dataclass

import torch

from ._runtime.accelerator.device import DeviceLimits
from ._runtime.accelerator.lanes import LaneTiling, tile_lanes
from ._runtime.accelerator.tiling import Split, ceil_div, split_tasks, tile_length

# How many values of a pair are alive at once, with and without its gradient.
LIVE_VALUES, LIVE_GRADIENT_VALUES = 24, 48
_TILE_COLUMNS = {"npu": 64, "cuda": 32}


@dataclass(frozen=True)
class PairTiling:
    """A `[rows, columns]` table of pairs cut into tiles, one task each, columns fastest."""

    split: Split
    tile_rows: int
    tile_columns: int
    row_tiles: int
    column_tiles: int


def tile_pairs(rows: int, columns: int, dtype: torch.dtype, limits: DeviceLimits) -> PairTiling:
    tile_columns = _TILE_COLUMNS[limits.kind]
    tile_rows = tile_length(LIVE_VALUES * dtype.itemsize * tile_columns, limits)
    row_tiles, column_tiles = ceil_div(rows, tile_rows), ceil_div(columns, tile_columns)
    split = split_tasks(row_tiles * column_tiles, limits)
    return PairTiling(split, tile_rows, tile_columns, row_tiles, column_tiles)


def tile_aligned(lists: int, pairs: int, dtype: torch.dtype, limits: DeviceLimits) -> LaneTiling:
    """A task for each tile of pairs in each of `lists` results."""
    return tile_lanes(lists, pairs, limits, LIVE_GRADIENT_VALUES * dtype.itemsize)
