"""The CUDA kernel that orders a cloud along a Hilbert curve, so that runs of points lie close.

The order only decides how much sampling can skip, never what it picks.
"""

import triton.language as tl

from .._runtime.accelerator.jit import jit, lanes_left, locate_tile, program_tasks
from .._runtime.accelerator.kernel_types import Pointer, Scalar, Tile
from .._runtime.accelerator.products import unfused_product
from ..cloud_kernels import INFINITY, is_finite, load_rows

_SAMPLES = tl.constexpr(32)
_AXIS_BITS = tl.constexpr(20)
_AXIS_CELLS = tl.constexpr(2**_AXIS_BITS.value)
# The grid then reaches 128 times the typical distance from the cloud's middle.
_CELLS_PER_SPREAD = tl.constexpr(4096.0)


@jit
def _median(values: Tile, counted: Tile) -> Scalar:
    at_most = tl.sum((counted[None, :] & (values[None, :] <= values[:, None])).to(tl.int32), 1)
    is_upper_half = counted & (2 * at_most > tl.sum(counted.to(tl.int32), 0))
    return tl.min(tl.where(is_upper_half, values, INFINITY), 0)


@jit
def _middle_and_spread(cloud: Pointer, points: Scalar) -> tuple[Scalar, Scalar, Scalar, Scalar]:
    """A cloud's middle, and how far a typical point is from it.

    Both are medians over a sample's distinct points, so outliers and padding hardly move them.
    """
    lanes = tl.arange(0, _SAMPLES)
    xs = cloud + lanes * (points // _SAMPLES) * 3
    x, y, z = tl.load(xs), tl.load(xs + 1), tl.load(xs + 2)
    same = (x[:, None] == x[None, :]) & (y[:, None] == y[None, :]) & (z[:, None] == z[None, :])
    counted = is_finite(x, y, z) & (tl.min(tl.where(same, lanes[None, :], _SAMPLES), 1) == lanes)
    mid_x, mid_y, mid_z = _median(x, counted), _median(y, counted), _median(z, counted)
    reach = tl.maximum(tl.maximum(tl.abs(x - mid_x), tl.abs(y - mid_y)), tl.abs(z - mid_z))
    return mid_x, mid_y, mid_z, _median(reach, counted)


@jit
def _cell(offset: Tile, cells_per_unit: Tile) -> Tile:
    position = unfused_product(offset, cells_per_unit) + _AXIS_CELLS // 2
    return tl.minimum(tl.where(position > 0.0, position, 0.0), _AXIS_CELLS - 1).to(tl.int32)


@jit
def _turn(x: Tile, other: Tile, bit: Scalar) -> tuple[Tile, Tile]:
    """Below `bit`, mirrors `x` where `other` has that bit, and elsewhere swaps the two."""
    mirrors = (other & bit) != 0
    swapped = tl.where(mirrors, 0, (x ^ other) & (bit - 1))
    return x ^ tl.where(mirrors, bit - 1, swapped), other ^ swapped


@jit
def _place_on_curve(x: Tile, y: Tile, z: Tile) -> Tile:
    """By Skilling's method ("Programming the Hilbert curve", 2004), from the highest bit down."""
    place = tl.zeros(x.shape, tl.int64)
    for level in range(_AXIS_BITS):
        bit = tl.cast(_AXIS_CELLS // 2 >> level, tl.int32)
        place = _with_digit(_with_digit(_with_digit(place, x & bit), y & bit), z & bit)
        x, _same = _turn(x, x, bit)
        x, y = _turn(x, y, bit)
        x, z = _turn(x, z, bit)
    return place


@jit
def _with_digit(place: Tile, gray_digit: Tile) -> Tile:
    """Decodes one more binary digit of a Gray code."""
    return (place << 1) | ((place & 1) ^ (gray_digit != 0).to(tl.int64))


@jit
def curve_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    places: Pointer,
    xyz: Pointer,
    points: tl.int32,
    tiles: tl.int32,
    LANES: tl.constexpr,
) -> None:
    """int64 `[B, points]` places on the curve, for `xyz` `[B, points, 3]`."""
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        batch, first, _ = locate_tile(task, tiles, channel_tiles=1, ROWS=LANES, CHANNELS=1)
        cloud = xyz + batch * points * 3
        mid_x, mid_y, mid_z, spread = _middle_and_spread(cloud, points)
        scale = tl.div_rn(tl.full((LANES,), _CELLS_PER_SPREAD, tl.float32), spread)
        x, y, z = load_rows(cloud + first * 3, points - first, LANES)
        place = _place_on_curve(
            _cell(x - mid_x, scale), _cell(y - mid_y, scale), _cell(z - mid_z, scale)
        )
        spots = places + (batch * points + first) + tl.arange(0, LANES)
        tl.store(spots, place, mask=lanes_left(first, points, LANES))
