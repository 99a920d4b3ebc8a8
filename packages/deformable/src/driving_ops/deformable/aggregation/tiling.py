"""How aggregation's gather and its points' gradients are cut."""

import math
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import torch

from .._runtime.accelerator.device import DeviceLimits
from .._runtime.accelerator.tiling import Split, ceil_div, line_alignment, power_of_two
from ..bilinear.gather_tiling import npu_tile_height, split_gather, warp_accesses

# An anchor with more views is shared, at the cost of a launch that adds up its parts.
_GATHER_VIEWS = 128
# The gradients of views need no adding up. This many hold a few that are seen.
_GRADIENT_VIEWS = 12
_LEVELS_AT_ONCE = {"cuda": 4, "npu": 1}
_NPU_WIDTHS = 16, 256


class TileShape(NamedTuple):
    """A pixel is cut into tiles of `groups` by `channels`."""

    groups: int
    channels: int
    group_tiles: int
    channel_tiles: int
    alignment: int


@dataclass(frozen=True)
class AggregationTiling:
    """Each anchor's views are cut into `parts` of at most `part_views`."""

    split: Split
    parts: int
    part_views: int
    tile: TileShape


def tile_gather(
    anchors: int, views: int, groups: int, depth: int, dtype: torch.dtype, limits: DeviceLimits
) -> AggregationTiling:
    """`anchors` are those of all samples. A task is one tile of one part."""
    tile = _tile_shape(groups, depth, dtype, limits)
    parts = max(ceil_div(views, _GATHER_VIEWS), 1)
    tasks = anchors * parts * tile.group_tiles * tile.channel_tiles
    return AggregationTiling(split_gather(tasks, limits), parts, ceil_div(views, parts), tile)


def tile_point_grads(
    anchors: int, views: int, groups: int, depth: int, dtype: torch.dtype, limits: DeviceLimits
) -> AggregationTiling:
    """A task is one part. It walks all tiles of a pixel."""
    tile = _tile_shape(groups, depth, dtype, limits)
    parts = ceil_div(views, _GRADIENT_VIEWS)
    return AggregationTiling(split_gather(anchors * parts, limits), parts, _GRADIENT_VIEWS, tile)


def levels_at_once(levels: int, limits: DeviceLimits) -> int:
    """How many levels the gather reads before it waits for any."""
    return math.gcd(levels, _LEVELS_AT_ONCE[limits.kind])


@cache
def _tile_shape(groups: int, depth: int, dtype: torch.dtype, limits: DeviceLimits) -> TileShape:
    alignment = line_alignment(depth, dtype, limits)
    if limits.kind == "npu":
        narrowest, widest = _NPU_WIDTHS
        width = min(max(power_of_two(depth), narrowest), widest)
        height = min(power_of_two(groups), npu_tile_height(width, limits))
    else:
        elements = warp_accesses(limits) * alignment
        width = min(power_of_two(depth), elements)
        height = min(power_of_two(groups), elements // width)
    return TileShape(height, width, ceil_div(groups, height), ceil_div(depth, width), alignment)
