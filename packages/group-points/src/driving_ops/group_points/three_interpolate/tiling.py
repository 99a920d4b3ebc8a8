"""How the weights' gradient is cut up for an accelerator."""

from dataclasses import replace

import torch

from .._runtime.accelerator.device import DeviceLimits
from .._runtime.accelerator.tiling import ceil_div, split_tasks
from ..group_points.tiling import GroupTiling, tile_grouping

# One warp sums so many channels, with no barrier.
_CUDA_CHANNELS = 32
# A thread keeps three addresses for each of its values, so it is given only four values.
_CUDA_TILE_VALUES, _WARPS = 1024, 8


def tile_weight_gradient(
    batches: int, channels: int, targets: int, dtype: torch.dtype, limits: DeviceLimits
) -> GroupTiling:
    """The forward pass's tiles or smaller ones. A task takes all the channels that it sums over."""
    tiling = tile_grouping(batches, channels, targets, dtype, limits, weighted=True)
    height, width = tiling.tile.tile_rows, tiling.tile.tile_channels
    if limits.kind == "cuda":
        width = min(width, _CUDA_CHANNELS)
        height = _CUDA_TILE_VALUES // width
    row_tiles = ceil_div(targets, height)
    tile = replace(
        tiling.tile,
        split=split_tasks(batches * row_tiles, limits),
        tile_rows=height,
        tile_channels=width,
        row_tiles=row_tiles,
        channel_tiles=ceil_div(channels, width),
    )
    return GroupTiling(tile, tiling.line_alignment, _WARPS)
