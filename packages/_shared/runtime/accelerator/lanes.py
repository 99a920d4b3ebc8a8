"""The tiling and launch of kernels that give each item, such as a point or a key, one lane."""

from dataclasses import dataclass
from typing import Any

from .device import DeviceLimits, device_limits
from .launch import device_of, launch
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


def launch_lanes(kernel: Any, count: int, /, **arguments: Any) -> None:
    """`launch` for a kernel whose third parameter is the `count` of items, `LANES` to a task."""
    tiling = tile_lanes(1, count, device_limits(device_of(kernel, arguments)))
    arguments[kernel.arg_names[2]] = count
    launch(kernel, tiling.split, LANES=tiling.lanes, **arguments)
