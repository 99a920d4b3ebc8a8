"""The arithmetic of a gather and of its slopes, on scalars or on tiles of points.

A point's four pixels are numbered 0 to 3: upper left, upper right, lower left and lower right.
"""

import triton.language as tl

from .._runtime.accelerator.jit import jit
from .._runtime.accelerator.kernel_types import Scalar, Tile
from .geometry_kernels import locate_on_axis


@jit
def find_corners(
    x: Tile, y: Tile, height: Scalar, width: Scalar, start: Scalar, IN_PIXELS: tl.constexpr
) -> tuple[Tile, Tile, Tile, Tile, Tile, Tile, Tile, Tile]:
    """Pixel 0, the way `across` and `down` from it, whether a point counts, and which pixels exist.

    The number of a pixel that does not exist is arbitrary.
    """
    column, across, has_left, has_right = locate_on_axis(x, width, IN_PIXELS)
    line, down, has_upper, has_lower = locate_on_axis(y, height, IN_PIXELS)
    return (
        start + line * width + column,
        across,
        down,
        (has_left | has_right) & (has_upper | has_lower),
        has_upper & has_left,
        has_upper & has_right,
        has_lower & has_left,
        has_lower & has_right,
    )


@jit
def corner_shares(weight: Tile, across: Tile, down: Tile) -> tuple[Tile, Tile, Tile, Tile]:
    """Each pixel's part in a point, times the point's weight."""
    upper, lower = weight * (1 - down), weight * down
    return upper * (1 - across), upper * across, lower * (1 - across), lower * across


@jit
def point_slopes(
    dot_0: Tile, dot_1: Tile, dot_2: Tile, dot_3: Tile, weight: Tile, across: Tile, down: Tile
) -> tuple[Tile, Tile, Tile]:
    """The gradients of a point's weight, and of its x and y in pixels.

    Each `dot` is the product of a pixel's channels with the gradient of the sum they went into.
    """
    upper, lower = _between(dot_0, dot_1, across), _between(dot_2, dot_3, across)
    along_x = _between(dot_1 - dot_0, dot_3 - dot_2, down)
    return _between(upper, lower, down), weight * along_x, weight * (lower - upper)


@jit
def _between(first: Tile, second: Tile, way: Tile) -> Tile:
    return first * (1 - way) + second * way
