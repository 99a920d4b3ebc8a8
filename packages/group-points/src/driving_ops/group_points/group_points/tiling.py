"""How grouping is cut up for an accelerator."""

import torch

from .._runtime.accelerator.device import DeviceLimits
from .._runtime.accelerator.tiling import RowTiling, tile_rows


def tile_grouping(
    batches: int, channels: int, slots: int, dtype: torch.dtype, limits: DeviceLimits
) -> RowTiling:
    """A task gathers a tile of `slots` rows of channels and writes it transposed."""
    # The NPU transposes through padded copies of the tile.
    live_tiles = 6 if limits.kind == "npu" else 2
    return tile_rows(slots, channels, dtype, limits, live_tiles=live_tiles, batches=batches)
