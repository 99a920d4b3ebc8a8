"""Reads a view, which is one point of an anchor in one camera.

A view's geometry is scalar. Each of its pixels is a tile of `GROUPS` groups by `CHANNELS` channels.
"""

import triton.language as tl

from .._runtime.accelerator.jit import jit, lanes_left
from .._runtime.accelerator.kernel_types import Pointer, Scalar, Tile
from .._runtime.accelerator.row_kernels import tile_pointers


@jit
def locate_part(
    part: Scalar, parts: Scalar, part_views: Scalar, anchors: Scalar, views: Scalar
) -> tuple[Scalar, Scalar, Scalar, Scalar]:
    """A part's 64-bit sample and anchor, and the range of that anchor's views which it has.

    Parts and anchors are counted over all samples.
    """
    anchor, first = part // parts, part % parts * part_views
    end = first + tl.minimum(part_views, views - first)
    return (anchor // anchors).to(tl.int64), anchor.to(tl.int64), first, end


@jit
def read_groups(
    first: Pointer, depth: Scalar, groups: Scalar, channels: Scalar, GROUPS: tl.constexpr,
    CHANNELS: tl.constexpr,
) -> Tile:  # fmt: skip
    """As many `channels` of as many `groups`, which are `depth` apart, and zeros beyond them."""
    pointers, mask = tile_pointers(first, depth, groups, channels, GROUPS, CHANNELS)
    return tl.load(pointers, mask=mask, other=0)


@jit
def read_weights(first: Pointer, groups: Scalar, GROUPS: tl.constexpr) -> Tile:
    return tl.load(first + tl.arange(0, GROUPS), mask=lanes_left(0, groups, GROUPS), other=0)


@jit
def read_corners(
    maps: Pointer, pixel: Scalar, width: Scalar, has_0: Scalar, has_1: Scalar, has_2: Scalar,
    has_3: Scalar, stride: Scalar, depth: Scalar, groups: Scalar, channels: Scalar,
    GROUPS: tl.constexpr, CHANNELS: tl.constexpr,
) -> tuple[Tile, Tile, Tile, Tile]:  # fmt: skip
    """`read_groups` of the pixels from `find_corners`. Those that do not exist are zeros."""
    below = pixel + width
    return (
        _read_pixel(maps, pixel, has_0, stride, depth, groups, channels, GROUPS, CHANNELS),
        _read_pixel(maps, pixel + 1, has_1, stride, depth, groups, channels, GROUPS, CHANNELS),
        _read_pixel(maps, below, has_2, stride, depth, groups, channels, GROUPS, CHANNELS),
        _read_pixel(maps, below + 1, has_3, stride, depth, groups, channels, GROUPS, CHANNELS),
    )


@jit
def _read_pixel(
    maps: Pointer, pixel: Scalar, exists: Scalar, stride: Scalar, depth: Scalar, groups: Scalar,
    channels: Scalar, GROUPS: tl.constexpr, CHANNELS: tl.constexpr,
) -> Tile:  # fmt: skip
    first = maps + tl.where(exists, pixel, 0).to(tl.int64) * stride
    return read_groups(first, depth, tl.where(exists, groups, 0), channels, GROUPS, CHANNELS)
