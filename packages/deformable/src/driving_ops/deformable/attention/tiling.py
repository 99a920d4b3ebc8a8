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
)
from ..bilinear.gather_tiling import npu_tile_height, split_gather, warp_accesses

_NPU_MOST_ROWS = 64
# The most loads across a row of a CUDA tile. The gather's rows are wide, so that a point is located
# once. The gradients walk narrow ones, whose sums over channels involve few threads.
_GATHER_ACCESSES, _GRADIENT_ACCESSES = 128, 8
# CUDA writes the gradients of this many points together, which fills a sector of memory.
_GRADIENT_POINTS = 4


class TileShape(NamedTuple):
    """`rows` queries of one head, `points` of each at a time, and `channels` of their pixels."""

    rows: int
    points: int
    channels: int
    channel_tiles: int
    alignment: int


@dataclass(frozen=True)
class AttentionTiling:
    split: Split
    row_tiles: int
    tile: TileShape


def tile_gather(
    planes: int, queries: int, depth: int, dtype: torch.dtype, limits: DeviceLimits
) -> AttentionTiling:
    """`planes` counts the heads of all samples. A task is a tile of queries and of channels."""
    tile = _tile_shape(depth, dtype, limits, _GATHER_ACCESSES, 1)
    row_tiles = ceil_div(queries, tile.rows)
    tasks = planes * row_tiles * tile.channel_tiles
    return AttentionTiling(split_gather(tasks, limits), row_tiles, tile)


def tile_point_grads(
    planes: int, queries: int, points: int, depth: int, dtype: torch.dtype, limits: DeviceLimits
) -> AttentionTiling:
    """A task is a tile of queries, with all their channels."""
    tile = _tile_shape(depth, dtype, limits, _GRADIENT_ACCESSES, math.gcd(points, _GRADIENT_POINTS))
    row_tiles = ceil_div(queries, tile.rows)
    return AttentionTiling(split_gather(planes * row_tiles, limits), row_tiles, tile)


@cache
def _tile_shape(
    depth: int, dtype: torch.dtype, limits: DeviceLimits, most_accesses: int, most_points: int
) -> TileShape:
    if limits.kind == "npu":
        width = npu_gather_width(depth)
        rows = min(npu_tile_height(width, limits), _NPU_MOST_ROWS)
        # The compiler would pad each element of a square tile.
        rows //= 2 if rows == width else 1
        return TileShape(rows, 1, width, ceil_div(depth, width), 1)
    alignment = line_alignment(depth, dtype, limits)
    accesses = min(power_of_two(max(depth // alignment, 1)), most_accesses)
    width, lanes = accesses * alignment, max(warp_accesses(limits) // accesses, 1)
    points = min(most_points, lanes)
    return TileShape(lanes // points, points, width, ceil_div(depth, width), alignment)
