"""How the weights' gradient is cut up for an accelerator."""

from dataclasses import replace

import torch

from .._runtime.accelerator.device import DeviceLimits
from .._runtime.accelerator.tiling import split_tasks
from ..group_points.tiling import GroupTiling, tile_grouping


def tile_weight_gradient(
    batches: int, channels: int, targets: int, dtype: torch.dtype, limits: DeviceLimits
) -> GroupTiling:
    """The forward pass's tiles, but a task takes all the channels that it sums over."""
    tiling = tile_grouping(batches, channels, targets, dtype, limits, weighted=True)
    split = split_tasks(batches * tiling.tile.row_tiles, limits)
    return replace(tiling, tile=replace(tiling.tile, split=split))
