"""The overlap of tiles of boxes in Triton. csrc/overlap.h explains the method.

Boxes come as `box_planes`, so that every load is contiguous. No value here is ever NaN, since
devices disagree about its minimum.
"""

import triton.language as tl

from ._runtime.accelerator.jit import divide, jit, lanes_left
from ._runtime.accelerator.kernel_types import Pointer, Scalar, Tile
from ._runtime.accelerator.products import cross, dot, unfused_product
from .boxes import LONGEST_SIDE, SHORTEST_SIDE

_SHORTEST, _LONGEST = tl.constexpr(SHORTEST_SIDE), tl.constexpr(LONGEST_SIDE)
# Boxes further apart than this share nothing.
_FAR = tl.constexpr(4 * LONGEST_SIDE)


# The NPU's minimum and maximum pass NaN on in one instruction, and need several to skip it.
@jit
def lesser(a: Tile, b: Tile) -> Tile:
    return tl.minimum(a, b, tl.PropagateNan.NONE if a.dtype == tl.float64 else tl.PropagateNan.ALL)


@jit
def greater(a: Tile, b: Tile) -> Tile:
    return tl.maximum(a, b, tl.PropagateNan.NONE if a.dtype == tl.float64 else tl.PropagateNan.ALL)


@jit
def clamp(value: Tile, low: Tile, high: Tile) -> Tile:
    return lesser(greater(value, low), high)


@jit
def read_plane(
    first_box: Pointer, stride: Scalar, plane: Scalar, left: Scalar, LANES: tl.constexpr
) -> Tile:
    """`LANES` values of a plane from `first_box` on, of which `left` exist and the rest are 0."""
    start = first_box + stride.to(tl.int64) * plane
    return tl.load(start + tl.arange(0, LANES), mask=lanes_left(0, left, LANES), other=0.0)


@jit
def _is_side(size: Tile) -> Tile:
    return (size >= _SHORTEST) & (size <= _LONGEST)


@jit
def _zero_unless(value: Tile, is_valid: Tile, NEW_AXIS: tl.constexpr) -> Tile:
    value = tl.where(is_valid, value, 0.0)
    if NEW_AXIS is not None:
        value = tl.expand_dims(value, NEW_AXIS)
    return value


@jit
def read_boxes(
    first_box: Pointer,
    stride: Scalar,
    left: Scalar,
    box_numbers: Scalar,
    uses_height: Scalar,
    LANES: tl.constexpr,
    NEW_AXIS: tl.constexpr,
) -> tuple[Tile, ...]:
    """x, y, two half sizes, cosine, sine, z and height; all zero for a box that overlaps nothing.

    A box has 5 or 7 `box_numbers`. Unless it `uses_height`, its z is 0 and its height 1. With a
    `NEW_AXIS`, the vectors become rows (0) or columns (1) of a tile of pairs.
    """
    sizes = 2 + box_numbers // 2  # the plane of size x
    cos = read_plane(first_box, stride, 0, left, LANES)
    sin = read_plane(first_box, stride, 1, left, LANES)
    x = read_plane(first_box, stride, 2, left, LANES)
    y = read_plane(first_box, stride, 3, left, LANES)
    size_x = read_plane(first_box, stride, sizes, left, LANES)
    size_y = read_plane(first_box, stride, sizes + 1, left, LANES)
    # Without `uses_height`, no box is left to read, so both are zero.
    z = read_plane(first_box, stride, 4, left * uses_height, LANES)
    height = read_plane(first_box, stride, sizes + 2, left * uses_height, LANES)
    height += (1 - uses_height).to(height.dtype)
    # Zero times a value that is not finite is NaN, which fails both comparisons.
    valid = _is_side(height + (x * 0.0 + y * 0.0 + z * 0.0 + cos * 0.0))
    valid = valid & _is_side(size_x) & _is_side(size_y)
    return (
        _zero_unless(x, valid, NEW_AXIS), _zero_unless(y, valid, NEW_AXIS),
        _zero_unless(size_x * 0.5, valid, NEW_AXIS), _zero_unless(size_y * 0.5, valid, NEW_AXIS),
        _zero_unless(cos, valid, NEW_AXIS), _zero_unless(sin, valid, NEW_AXIS),
        _zero_unless(z, valid, NEW_AXIS), _zero_unless(height, valid, NEW_AXIS),
    )  # fmt: skip


@jit
def pose(
    dx: Tile,
    dy: Tile,
    a_cos: Tile,
    a_sin: Tile,
    b_cos: Tile,
    b_sin: Tile,
) -> tuple[Tile, Tile, Tile, Tile]:
    """x, y, cosine and sine of box a in the frame of box b, where a is (dx, dy) away from b."""
    dx, dy = clamp(dx, -_FAR, _FAR), clamp(dy, -_FAR, _FAR)
    sin = cross(b_cos, b_sin, a_cos, a_sin)
    cos = dot(b_cos, b_sin, a_cos, a_sin)
    cos = tl.where(sin == 0.0, tl.where(cos < 0.0, -1.0, 1.0).to(cos.dtype), cos)
    return dot(b_cos, b_sin, dx, dy), cross(b_cos, b_sin, dx, dy), cos, sin


@jit
def inverse(step: Tile) -> Tile:
    """1 / step, but large and finite for a step of zero."""
    return divide(tl.zeros_like(step) + 1.0, tl.where(tl.abs(step) < 1e-30, 1e-30, step))


@jit
def _shared_length(offset: Tile, half_a: Tile, half_b: Tile) -> Tile:
    return clamp(half_a + half_b - tl.abs(offset), 0.0, lesser(half_a, half_b) * 2.0)


@jit
def _outline_area(
    x: Tile,
    y: Tile,
    cos: Tile,
    sin: Tile,
    a_half_x: Tile,
    a_half_y: Tile,
    b_half_x: Tile,
    b_half_y: Tile,
) -> Tile:
    """The integral of x dy along a's outline, clamped into b."""
    origin = clamp(x, -b_half_x, b_half_x)
    x, left, right = x - origin, -b_half_x - origin, b_half_x - origin
    # From a's centre to the middle of an edge, and from there to the edge's end.
    out_x, out_y = unfused_product(a_half_x, cos), unfused_product(a_half_x, sin)
    step_x, step_y = unfused_product(-a_half_y, sin), unfused_product(a_half_y, cos)
    area = tl.zeros_like(x)
    for _ in range(4):
        middle_x, middle_y = x + out_x, y + out_y
        over_x, over_y = inverse(step_x), inverse(step_y)
        bottom, top = (-b_half_y - middle_y) * over_y, (b_half_y - middle_y) * over_y
        start = clamp(lesser(bottom, top), -1.0, 1.0)
        end = clamp(greater(bottom, top), -1.0, 1.0)
        at_left = clamp((left - middle_x) * over_x, start, end)
        jump = (at_left + clamp((right - middle_x) * over_x, start, end)) * 0.5
        x_before = clamp(middle_x + unfused_product(start, step_x), left, right)
        x_after = clamp(middle_x + unfused_product(end, step_x), left, right)
        area += unfused_product(step_y, dot(jump - start, end - jump, x_before, x_after))
        out_x, out_y, step_x, step_y = step_x, step_y, -out_x, -out_y
    return area


@jit
def shared_area(
    x: Tile,
    y: Tile,
    cos: Tile,
    sin: Tile,
    a_half_x: Tile,
    a_half_y: Tile,
    b_half_x: Tile,
    b_half_y: Tile,
) -> Tile:
    """The area that two boxes share, from a's `pose`."""
    along, across = tl.abs(cos), tl.abs(sin)
    in_b = _shared_length(x, b_half_x, dot(a_half_x, a_half_y, along, across))
    in_b *= _shared_length(y, b_half_y, dot(a_half_x, a_half_y, across, along))
    in_a = _shared_length(dot(cos, sin, x, y), a_half_x, dot(b_half_x, b_half_y, along, across))
    in_a *= _shared_length(cross(cos, sin, x, y), a_half_y, dot(b_half_x, b_half_y, across, along))
    # This bound is the answer for boxes that are apart or parallel, as whole tiles often are.
    area = lesser(in_b, in_a)
    if tl.max(tl.where(sin == 0.0, 0.0, area)) > 0.0:
        outlined = _outline_area(x, y, cos, sin, a_half_x, a_half_y, b_half_x, b_half_y)
        area = tl.where(sin == 0.0, area, clamp(outlined, 0.0, area))
    return area


@jit
def shared_height(lift: Tile, a_height: Tile, b_height: Tile) -> Tile:
    """`lift` is how far a's bottom is above b's."""
    return clamp(lesser(a_height + lift, b_height - lift), 0.0, lesser(a_height, b_height))


@jit
def footprint(half_x: Tile, half_y: Tile) -> Tile:
    return (half_x * 2.0) * (half_y * 2.0)


@jit
def divisor(
    shared: Tile,
    a_volume: Tile,
    b_volume: Tile,
    of_a: Scalar,
    of_b: Scalar,
    constant: Scalar,
) -> Tile:
    """What a `Measure` divides the shared volume by; 1 where that is 0."""
    return tl.where(shared > 0.0, of_a * a_volume + of_b * (b_volume - shared) + constant, 1.0)


@jit
def measure(
    first_a: Pointer,
    a_left: Scalar,
    first_b: Pointer,
    b_left: Scalar,
    stride: Scalar,
    box_numbers: Scalar,
    uses_height: Scalar,
    of_a: Scalar,
    of_b: Scalar,
    constant: Scalar,
    origin_level: Scalar,
    A_LANES: tl.constexpr,
    B_LANES: tl.constexpr,
    ALIGNED: tl.constexpr,
) -> Tile:
    """A `Measure` of each a against each b, or against the b in its lane if `ALIGNED`."""
    a_x, a_y, a_half_x, a_half_y, a_cos, a_sin, a_z, a_height = read_boxes(
        first_a,
        stride=stride,
        left=a_left,
        box_numbers=box_numbers,
        uses_height=uses_height,
        LANES=A_LANES,
        NEW_AXIS=None if ALIGNED else 1,
    )
    b_x, b_y, b_half_x, b_half_y, b_cos, b_sin, b_z, b_height = read_boxes(
        first_b,
        stride=stride,
        left=b_left,
        box_numbers=box_numbers,
        uses_height=uses_height,
        LANES=B_LANES,
        NEW_AXIS=None if ALIGNED else 0,
    )
    x, y, cos, sin = pose(a_x - b_x, a_y - b_y, a_cos, a_sin, b_cos, b_sin)
    shared = shared_area(x, y, cos, sin, a_half_x, a_half_y, b_half_x, b_half_y)
    lift = a_z - b_z + (b_height - a_height) * origin_level
    shared = unfused_product(shared, shared_height(lift, a_height, b_height))
    a_volume = unfused_product(footprint(a_half_x, a_half_y), a_height)
    b_volume = unfused_product(footprint(b_half_x, b_half_y), b_height)
    return divide(shared, divisor(shared, a_volume, b_volume, of_a, of_b, constant))
