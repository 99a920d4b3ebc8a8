"""The tiling and launch of kernels that give each item, such as a point or a key, one lane."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor

from .device import DeviceLimits, device_limits
from .launch import launch
from .tiling import Split, ceil_div, split_tasks, tile_length

# What the busiest index kernel keeps alive for a lane. The NPU pads each value that it gathers or
# scatters to 32 bytes.
LANE_BYTES = {"cuda": 128, "npu": 384}


@dataclass(frozen=True)
class LaneTiling:
    """Equal runs of items cut into tiles of `lanes`, one task each."""

    split: Split
    lanes: int
    tiles_per_run: int


def tile_lanes(
    runs: int, length: int, limits: DeviceLimits, lane_bytes: int | None = None
) -> LaneTiling:
    lanes = tile_length(lane_bytes or LANE_BYTES[limits.kind], limits)
    tiles = ceil_div(length, lanes)
    return LaneTiling(split_tasks(runs * tiles, limits), lanes, tiles)


def launch_lanes(kernel: Any, items: int, /, *args: Any, **named: Any) -> None:
    """`launch` for a kernel whose parameters start with the split and the number of `items`."""
    first = next(arg for arg in (*args, *named.values()) if isinstance(arg, Tensor))
    tiling = tile_lanes(1, items, device_limits(first.device))
    launch(kernel, tiling.split, items, *args, LANES=tiling.lanes, **named)
