"""Internal: the tiling of kernels that give each point, key or voxel one lane."""

from dataclasses import dataclass

from ._runtime.accelerator.device import DeviceLimits
from ._runtime.accelerator.tiling import Split, ceil_div, split_tasks, tile_length

# The busiest of these kernels keeps about sixteen 64-bit values a lane alive.
_LANE_BYTES = 128


@dataclass(frozen=True)
class ItemTiling:
    """One task for each `lanes` consecutive items."""

    split: Split
    lanes: int
    buffer_bytes: int


def tile_items(items: int, limits: DeviceLimits) -> ItemTiling:
    lanes = tile_length(_LANE_BYTES, limits)
    return ItemTiling(split_tasks(ceil_div(items, lanes), limits), lanes, lanes * _LANE_BYTES)
