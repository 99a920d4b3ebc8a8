"""The overlap of tiles of boxes in Triton. csrc/overlap.h explains the method.

Boxes come as `box_planes`, so that every load is contiguous. No value here is ever NaN, since
devices disagree about its minimum.
"""

import triton.language as tl

from ._runtime.accelerator.jit import divide, jit, lanes_left
from .boxes import LONGEST_SIDE, SHORTEST_SIDE

_SHORTEST, _LONGEST = tl.constexpr(SHORTEST_SIDE), tl.constexpr(LONGEST_SIDE)
# Boxes further apart than this share nothing.
_FAR = tl.constexpr(4 * LONGEST_SIDE)


# Passing NaN on is what the NPU's instructions do; skipping it would take several more.
@jit
def lesser(a: tl.tensor, b: tl.tensor) -> tl.tensor:
    return tl.minimum(a, b, tl.PropagateNan.NONE if a.dtype == tl.float64 else tl.PropagateNan.ALL)


@jit
def greater(a: tl.tensor, b: tl.tensor) -> tl.tensor:
    return tl.maximum(a, b, tl.PropagateNan.NONE if a.dtype == tl.float64 else tl.PropagateNan.ALL)


@jit
def clamp(value: tl.tensor, low: tl.tensor, high: tl.tensor) -> tl.tensor:
    return lesser(greater(value, low), high)


@jit
def read_plane(
    first_box: tl.tensor, stride: tl.tensor, plane: tl.tensor, left: tl.tensor, LANES: tl.constexpr
) -> tl.tensor:
    """`LANES` values of a plane; zero after the first `left`."""
    start = first_box + stride.to(tl.int64) * plane
    return tl.load(start + tl.arange(0, LANES), mask=lanes_left(0, left, LANES), other=0.0)


@jit
def _is_side(size: tl.tensor) -> tl.tensor:
    return (size >= _SHORTEST) & (size <= _LONGEST)


@jit
def _kept(value: tl.tensor, is_valid: tl.tensor, NEW_AXIS: tl.constexpr) -> tl.tensor:
    value = tl.where(is_valid, value, 0.0)
    if NEW_AXIS is not None:
        value = tl.expand_dims(value, NEW_AXIS)
    return value


@jit
def read_boxes(
    first_box: tl.tensor,
    stride: tl.tensor,
    left: tl.tensor,
    columns: tl.tensor,
    uses_height: tl.tensor,
    LANES: tl.constexpr,
    NEW_AXIS: tl.constexpr,
) -> tuple[tl.tensor, ...]:
    """x, y, two half sizes, cosine, sine, z and height; all zero for a box that overlaps nothing.

    Unless it `uses_height`, a box has z 0 and height 1.
    """
    sizes = 2 + columns // 2
    cos = read_plane(first_box, stride, 0, left, LANES)
    sin = read_plane(first_box, stride, 1, left, LANES)
    x = read_plane(first_box, stride, 2, left, LANES)
    y = read_plane(first_box, stride, 3, left, LANES)
    size_x = read_plane(first_box, stride, sizes, left, LANES)
    size_y = read_plane(first_box, stride, sizes + 1, left, LANES)
    z = read_plane(first_box, stride, 4, left * uses_height, LANES)
    height = read_plane(first_box, stride, sizes + 2, left * uses_height, LANES)
    height += (1 - uses_height).to(height.dtype)
    # Zero times a value that is not finite is NaN, which fails both comparisons.
    valid = _is_side(height + (x * 0.0 + y * 0.0 + z * 0.0 + cos * 0.0))
    valid = valid & _is_side(size_x) & _is_side(size_y)
    return (
        _kept(x, valid, NEW_AXIS), _kept(y, valid, NEW_AXIS),
        _kept(size_x * 0.5, valid, NEW_AXIS), _kept(size_y * 0.5, valid, NEW_AXIS),
        _kept(cos, valid, NEW_AXIS), _kept(sin, valid, NEW_AXIS),
        _kept(z, valid, NEW_AXIS), _kept(height, valid, NEW_AXIS),
    )  # fmt: skip


@jit
def pose(
    dx: tl.tensor,
    dy: tl.tensor,
    a_cos: tl.tensor,
    a_sin: tl.tensor,
    b_cos: tl.tensor,
    b_sin: tl.tensor,
) -> tuple[tl.tensor, tl.tensor, tl.tensor, tl.tensor]:
    """x, y, cosine and sine of box a in the frame of box b, from a's centre less b's."""
    dx, dy = clamp(dx, -_FAR, _FAR), clamp(dy, -_FAR, _FAR)
    sin = a_sin * b_cos - a_cos * b_sin
    cos = a_cos * b_cos + a_sin * b_sin
    cos = tl.where(sin == 0.0, tl.where(cos < 0.0, -1.0, 1.0).to(cos.dtype), cos)
    return dx * b_cos + dy * b_sin, dy * b_cos - dx * b_sin, cos, sin


@jit
def inverse(step: tl.tensor) -> tl.tensor:
    """1 / step, and finite."""
    return divide(tl.zeros_like(step) + 1.0, tl.where(tl.abs(step) < 1e-30, 1e-30, step))


@jit
def _shared_length(offset: tl.tensor, half_a: tl.tensor, half_b: tl.tensor) -> tl.tensor:
    return clamp(half_a + half_b - tl.abs(offset), 0.0, lesser(half_a, half_b) * 2.0)


@jit
def _outline_area(
    x: tl.tensor,
    y: tl.tensor,
    cos: tl.tensor,
    sin: tl.tensor,
    a_half_x: tl.tensor,
    a_half_y: tl.tensor,
    b_half_x: tl.tensor,
    b_half_y: tl.tensor,
) -> tl.tensor:
    """The integral of x dy along a's outline, clamped into b."""
    origin = clamp(x, -b_half_x, b_half_x)
    x, left, right = x - origin, -b_half_x - origin, b_half_x - origin
    # From a's centre to the middle of an edge, and from there to the edge's end.
    out_x, out_y, step_x, step_y = a_half_x * cos, a_half_x * sin, -a_half_y * sin, a_half_y * cos
    area = tl.zeros_like(x)
    for _ in range(4):
        middle_x, middle_y = x + out_x, y + out_y
        over_x, over_y = inverse(step_x), inverse(step_y)
        bottom, top = (-b_half_y - middle_y) * over_y, (b_half_y - middle_y) * over_y
        start = clamp(lesser(bottom, top), -1.0, 1.0)
        end = clamp(greater(bottom, top), -1.0, 1.0)
        at_left = clamp((left - middle_x) * over_x, start, end)
        jump = (at_left + clamp((right - middle_x) * over_x, start, end)) * 0.5
        before = (jump - start) * clamp(middle_x + start * step_x, left, right)
        area += step_y * (before + (end - jump) * clamp(middle_x + end * step_x, left, right))
        out_x, out_y, step_x, step_y = step_x, step_y, -out_x, -out_y
    return area


@jit
def shared_area(
    x: tl.tensor,
    y: tl.tensor,
    cos: tl.tensor,
    sin: tl.tensor,
    a_half_x: tl.tensor,
    a_half_y: tl.tensor,
    b_half_x: tl.tensor,
    b_half_y: tl.tensor,
) -> tl.tensor:
    """The area that two boxes share, from a's `pose`."""
    along, across = tl.abs(cos), tl.abs(sin)
    in_b = _shared_length(x, b_half_x, a_half_x * along + a_half_y * across)
    in_b *= _shared_length(y, b_half_y, a_half_x * across + a_half_y * along)
    in_a = _shared_length(x * cos + y * sin, a_half_x, b_half_x * along + b_half_y * across)
    in_a *= _shared_length(y * cos - x * sin, a_half_y, b_half_x * across + b_half_y * along)
    # This bound is the answer for boxes that are apart or parallel, as whole tiles often are.
    area = lesser(in_b, in_a)
    if tl.max(tl.where(sin == 0.0, 0.0, area)) > 0.0:
        outlined = _outline_area(x, y, cos, sin, a_half_x, a_half_y, b_half_x, b_half_y)
        area = tl.where(sin == 0.0, area, clamp(outlined, 0.0, area))
    return area


@jit
def shared_height(lift: tl.tensor, a_height: tl.tensor, b_height: tl.tensor) -> tl.tensor:
    """`lift` is how far a's bottom is above b's."""
    return clamp(lesser(a_height + lift, b_height - lift), 0.0, lesser(a_height, b_height))


@jit
def footprint(half_x: tl.tensor, half_y: tl.tensor) -> tl.tensor:
    return (half_x * 2.0) * (half_y * 2.0)


@jit
def divisor(
    shared: tl.tensor,
    a_volume: tl.tensor,
    b_volume: tl.tensor,
    of_a: tl.tensor,
    of_b: tl.tensor,
    constant: tl.tensor,
) -> tl.tensor:
    """What a `Measure` divides the shared volume by; 1 where that is 0."""
    return tl.where(shared > 0.0, of_a * a_volume + of_b * (b_volume - shared) + constant, 1.0)


@jit
def measure(
    first_a: tl.tensor,
    a_left: tl.tensor,
    first_b: tl.tensor,
    b_left: tl.tensor,
    stride: tl.tensor,
    columns: tl.tensor,
    uses_height: tl.tensor,
    of_a: tl.tensor,
    of_b: tl.tensor,
    constant: tl.tensor,
    origin_level: tl.tensor,
    A_LANES: tl.constexpr,
    B_LANES: tl.constexpr,
    ALIGNED: tl.constexpr,
) -> tl.tensor:
    """A `Measure` of each a against each b, or against the b in its lane if `ALIGNED`."""
    a_x, a_y, a_half_x, a_half_y, a_cos, a_sin, a_z, a_height = read_boxes(
        first_a, stride, a_left, columns, uses_height, A_LANES, None if ALIGNED else 1
    )
    b_x, b_y, b_half_x, b_half_y, b_cos, b_sin, b_z, b_height = read_boxes(
        first_b, stride, b_left, columns, uses_height, B_LANES, None if ALIGNED else 0
    )
    x, y, cos, sin = pose(a_x - b_x, a_y - b_y, a_cos, a_sin, b_cos, b_sin)
    shared = shared_area(x, y, cos, sin, a_half_x, a_half_y, b_half_x, b_half_y)
    shared *= shared_height(a_z - b_z + (b_height - a_height) * origin_level, a_height, b_height)
    a_volume = footprint(a_half_x, a_half_y) * a_height
    b_volume = footprint(b_half_x, b_half_y) * b_height
    return divide(shared, divisor(shared, a_volume, b_volume, of_a, of_b, constant))
