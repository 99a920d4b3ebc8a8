"""From a location to the pixels around it, for the gathers and for their transposes.

The arithmetic is that of `csrc/points.h`, so that every device puts a point in the same cell.
"""

import triton.language as tl

from .._runtime.accelerator.index_kernels import is_at_least
from .._runtime.accelerator.jit import jit
from .._runtime.accelerator.kernel_types import Pointer, Scalar, Tile
from .._runtime.accelerator.products import unfused_product


@jit
def read_level(
    shapes: Pointer, starts: Pointer, level: Scalar, pixels: Scalar
) -> tuple[Scalar, Scalar, Scalar, Scalar]:
    """A level's int32 height, width and first pixel, and whether it fits a sample's `pixels`.

    All three are 0 if the level is empty or does not fit, so that no point lies on it. On CUDA,
    `level` may also be a tile.
    """
    height = tl.load(shapes + 2 * level).to(tl.int64)
    width = tl.load(shapes + 2 * level + 1).to(tl.int64)
    start = tl.load(starts + level).to(tl.int64)
    # No sample has 2**31 pixels, so the cap changes no answer. It keeps the product in range.
    area = tl.minimum(height, 1 << 31) * tl.minimum(width, 1 << 31)
    fits = ((height | width | start) >= 0) & (area <= pixels - start)
    is_used = fits & (area > 0)
    return (
        tl.where(is_used, height, 0).to(tl.int32),
        tl.where(is_used, width, 0).to(tl.int32),
        tl.where(is_used, start, 0).to(tl.int32),
        fits,
    )


@jit
def in_sum_dtype(values: Tile, maps: Pointer, locations: Pointer, weights: Pointer) -> Tile:
    """`values` in float64 if any of the three tensors is that, and otherwise in float32."""
    if (
        (maps.dtype.element_ty == tl.float64)
        | (locations.dtype.element_ty == tl.float64)
        | (weights.dtype.element_ty == tl.float64)
    ):
        values = values.to(tl.float64)
    else:
        values = values.to(tl.float32)
    return values


@jit
def locate_on_axis(
    place: Tile, size: Scalar, IN_PIXELS: tl.constexpr
) -> tuple[Tile, Tile, Tile, Tile]:
    """The pixel before a point, the way from it to the next, and whether each of the two exists.

    `place` is `in_sum_dtype`, and without `IN_PIXELS` a map reaches from 0 to 1. A point counts if
    it has a pixel on both axes. One that has none on this axis gets the pixel -2 and the way 0.
    """
    length = size.to(place.dtype)
    if not IN_PIXELS:
        place = unfused_product(place, length) - 0.5
    # -2 is outside too, and unlike NaN or a huge number it converts to an integer.
    place = tl.where((place >= -1) & (place < length), place, -2.0)
    if place.type.is_block():
        floor = tl.floor(place)
    else:
        # For the floor of a scalar, the NPU would wait for its vector pipe.
        floor = place.to(tl.int32).to(place.dtype)
        floor = tl.where(floor > place, floor - 1, floor)
    before = floor.to(tl.int32)
    has_after = (floor >= -1) & is_at_least(size - 2, before)
    return before, place - floor, floor >= 0, has_after


@jit
def is_seen(x: Tile, y: Tile) -> Tile:
    """Whether a camera sees a location, which aggregation asks before it reads any level."""
    return (x > 0) & (x < 1) & (y > 0) & (y < 1)
