"""Internal: the tiling of kernels that give each point, key or voxel one lane."""

from dataclasses import dataclass

from ._runtime.accelerator.device import DeviceLimits
from ._runtime.accelerator.tiling import Split, ceil_div, split_tasks, tile_length

# What the busiest of these kernels keeps alive for a lane. The NPU pads each value that it gathers
# or scatters to 32 bytes.
_LANE_BYTES = {"cuda": 128, "npu": 384}


@dataclass(frozen=True)
class ItemTiling:
    """One task for each `lanes` consecutive items."""

    split: Split
    lanes: int
    buffer_bytes: int


def tile_items(items: int, limits: DeviceLimits) -> ItemTiling:
    lane_bytes = _LANE_BYTES[limits.kind]
    lanes = tile_length(lane_bytes, limits)
    return ItemTiling(split_tasks(ceil_div(items, lanes), limits), lanes, lanes * lane_bytes)
