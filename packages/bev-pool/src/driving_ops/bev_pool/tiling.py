"""Internal: tilings of this package's own kernels. Pooling uses the shared segment tiling."""

from dataclasses import replace

import torch

from ._runtime.accelerator.device import DeviceLimits
from ._runtime.accelerator.tiling import RowTiling, split_tasks, tile_gathers

# The bytes that the index kernels and the frustum kernel keep on chip for each lane.
INDEX_BYTES, FRUSTUM_BYTES = 64, 256
# The depths that share one inversion of a camera's matrices. More would leave too few tasks.
FRUSTUM_DEPTHS = 16


def tile_rays(rays: int, channels: int, dtype: torch.dtype, limits: DeviceLimits) -> RowTiling:
    """One task for each pixel's ray and channel tile; it takes `tile_rows` depths at a time."""
    tile = tile_gathers(rays, channels, dtype, limits, live_tiles=4)
    if limits.kind == "npu" and tile.tile_rows == tile.tile_channels:
        # For a square tile, the compiler merges the two axes' `arange`s into one, and then pads
        # every element to 32 bytes.
        tile = replace(tile, tile_rows=2 * tile.tile_rows)
    return replace(tile, split=split_tasks(rays * tile.channel_tiles, limits))


def tile_dots(count: int, channels: int, dtype: torch.dtype, limits: DeviceLimits) -> RowTiling:
    """One task for each `tile_rows` dot products; it takes all their channel tiles in turn."""
    tile = tile_gathers(count, channels, dtype, limits, live_tiles=4)
    return replace(tile, split=split_tasks(tile.row_tiles, limits))
