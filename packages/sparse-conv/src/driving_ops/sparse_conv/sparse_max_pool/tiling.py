"""How both passes of max pooling are cut."""

import torch

from .._runtime.accelerator.device import DeviceLimits
from .._runtime.accelerator.tiling import RowTiling, tile_gathers

# The result and the gathered tile, each with its winners. The NPU also keeps what it compares.
_LIVE_TILES = {"cuda": 4, "npu": 8}


def tile_pooling(rows: int, channels: int, dtype: torch.dtype, limits: DeviceLimits) -> RowTiling:
    """Of the `[rows, channels]` that a pass writes."""
    return tile_gathers(rows, channels, dtype, limits, live_tiles=_LIVE_TILES[limits.kind])
