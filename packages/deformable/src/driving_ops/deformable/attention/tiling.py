"""How attention's gather and its points' gradients are cut."""

import math
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import torch

from .._runtime.accelerator.device import DeviceLimits
from .._runtime.accelerator.tiling import (
    Split,
    ceil_div,
    line_alignment,
    npu_gather_width,
    power_of_two,
    tile_length,
)
from ..bilinear.gather_tiling import WARP_THREADS, split_in_order

# Four pixels, the sums or the gradient, and their masks and addresses.
_LIVE_TILES = {"cuda": 8, "npu": 8}
_NPU_MOST_ROWS = 64
_CUDA_POINTS = 4  # their locations fill a sector of memory


class TileShape(NamedTuple):
    """`rows` queries of one head, `points` of each at a time, and `channels` of their pixels."""

    rows: int
    points: int
    channels: int
    channel_tiles: int
    alignment: int
    warps: int


@dataclass(frozen=True)
class AttentionTiling:
    split: Split
    row_tiles: int
    tile: TileShape


def tile_gather(
    planes: int, queries: int, points: int, depth: int, dtype: torch.dtype, limits: DeviceLimits
) -> AttentionTiling:
    """`planes` counts the heads of all samples. A task is a tile of queries and of channels."""
    tile = _tile_shape(points, depth, dtype, limits, warps=4, most_bytes=512)
    row_tiles = ceil_div(queries, tile.rows)
    tasks = planes * row_tiles * tile.channel_tiles
    return AttentionTiling(split_in_order(tasks, limits), row_tiles, tile)


def tile_point_grads(
    planes: int, queries: int, points: int, depth: int, dtype: torch.dtype, limits: DeviceLimits
) -> AttentionTiling:
    """A task is a tile of queries. On CUDA it has one warp, whose sums then need no barrier."""
    tile = _tile_shape(points, depth, dtype, limits, warps=1, most_bytes=128)
    row_tiles = ceil_div(queries, tile.rows)
    return AttentionTiling(split_in_order(planes * row_tiles, limits), row_tiles, tile)


@cache
def _tile_shape(
    points: int, depth: int, dtype: torch.dtype, limits: DeviceLimits, warps: int, most_bytes: int
) -> TileShape:
    """`warps` and the `most_bytes` of a tile's row are CUDA's."""
    live_tiles = _LIVE_TILES[limits.kind]
    if limits.kind == "npu":
        width = npu_gather_width(depth)
        rows = min(tile_length(width * 4 * live_tiles, limits), _NPU_MOST_ROWS)
        # The compiler would pad each element of a square tile.
        rows //= 2 if rows == width else 1
        return TileShape(rows, 1, width, ceil_div(depth, width), 1, warps)
    alignment = line_alignment(depth, dtype, limits)
    width = min(power_of_two(max(depth, 4)), most_bytes // 16 * alignment)
    # Each access has its own address and mask, and takes as many registers if it is narrow.
    lanes = tile_length(width // alignment * 16 * live_tiles * 4 // warps, limits)
    # Triton reads fewer points than it has threads straight into the threads that need them.
    lanes = min(lanes, warps * WARP_THREADS // 2)
    at_once = math.gcd(points, _CUDA_POINTS, lanes, WARP_THREADS * alignment // width)
    return TileShape(lanes // at_once, at_once, width, ceil_div(depth, width), alignment, warps)
