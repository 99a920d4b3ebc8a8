"""Moves the points of a task, which has `ROWS` queries of one head and a lane for each point.

A query has `POINTS` neighbouring lanes, for as many consecutive points. The NPU has one, and goes
through the tables of `table_kernels.py`, since the queries' points lie `stride` points apart.
"""

import triton.language as tl

from .._runtime.accelerator.jit import jit, lanes_left
from .._runtime.accelerator.kernel_types import Pointer, Scalar, Tile
from .._runtime.accelerator.row_kernels import gather_tile, tile_pointers
from .._runtime.accelerator.table_kernels import open_table, read_column


@jit
def _lane_points(
    stride: Scalar, queries: Scalar, ROWS: tl.constexpr, POINTS: tl.constexpr
) -> tuple[Tile, Tile]:
    """How far each lane's point is from the first lane's, and whether its query exists."""
    lanes = tl.arange(0, ROWS * POINTS)
    query = lanes // POINTS
    return query.to(tl.int64) * stride + lanes % POINTS, query < queries


@jit
def read_points(
    locations: Pointer, weights: Pointer, first: Scalar, stride: Scalar, queries: Scalar,
    ROWS: tl.constexpr, POINTS: tl.constexpr, NPU: tl.constexpr,
) -> tuple[Tile, Tile, Tile]:  # fmt: skip
    """The x, y and weight from point `first` on. Lanes past `queries` get arbitrary values."""
    if NPU:
        table = open_table(locations + 2 * first, 2 * stride, queries, 2, ROWS, NPU)
        x, y = read_column(table, 0, NPU), read_column(table, 1, NPU)
        weight = read_column(open_table(weights + first, stride, queries, 1, ROWS, NPU), 0, NPU)
    else:
        points, present = _lane_points(stride, queries, ROWS, POINTS)
        pairs = locations + 2 * first + 2 * points
        x, y = tl.load(pairs, mask=present, other=0), tl.load(pairs + 1, mask=present, other=0)
        weight = tl.load(weights + first + points, mask=present, other=0)
    return x, y, weight


@jit
def write_points(
    locations: Pointer, weights: Pointer, x: Tile, y: Tile, weight: Tile, first: Scalar,
    stride: Scalar, queries: Scalar, ROWS: tl.constexpr, POINTS: tl.constexpr, NPU: tl.constexpr,
) -> None:  # fmt: skip
    """The inverse of `read_points`."""
    if NPU:
        _write_columns(locations + 2 * first, 2 * stride, queries, x, y, 2)
        _write_columns(weights + first, stride, queries, weight, tl.zeros_like(weight), 1)
    else:
        points, present = _lane_points(stride, queries, ROWS, POINTS)
        pairs = locations + 2 * first + 2 * points
        tl.store(pairs, x, mask=present)
        tl.store(pairs + 1, y, mask=present)
        tl.store(weights + first + points, weight, mask=present)


@jit
def _write_columns(
    rows: Pointer, stride: Scalar, count: Scalar, left: Tile, right: Tile, COLUMNS: tl.constexpr
) -> None:
    """The NPU spreads one or two columns over rows of 32 bytes, and copies the rows' heads."""
    LANES: tl.constexpr = left.shape[0]
    WIDTH: tl.constexpr = 256 // rows.dtype.element_ty.primitive_bitwidth
    table = tl.where(tl.arange(0, WIDTH)[:, None] == 0, left[None, :], right[None, :])
    pointers, mask = tile_pointers(rows, stride, count, COLUMNS, LANES, WIDTH)
    tl.store(pointers, tl.trans(table, 1, 0), mask=mask)


@jit
def read_corners(
    maps: Pointer, pixel: Tile, width: Scalar, has_0: Tile, has_1: Tile, has_2: Tile, has_3: Tile,
    stride: Scalar, channels: Scalar, CHANNELS: tl.constexpr, NPU: tl.constexpr,
) -> tuple[Tile, Tile, Tile, Tile]:  # fmt: skip
    """The first `channels` of the pixels from `find_corners`. Those that do not exist are zeros.

    On the NPU, further channels are arbitrary.
    """
    if NPU:
        tile_0 = _copy_pixels(maps, pixel, has_0, stride, CHANNELS)
        tile_1 = _copy_pixels(maps, pixel + 1, has_1, stride, CHANNELS)
        tile_2 = _copy_pixels(maps, pixel + width, has_2, stride, CHANNELS)
        tile_3 = _copy_pixels(maps, pixel + width + 1, has_3, stride, CHANNELS)
    else:
        upper = maps + tl.arange(0, CHANNELS)[None, :] + pixel.to(tl.int64)[:, None] * stride
        lower = upper + width.to(tl.int64) * stride
        in_row = lanes_left(0, channels, CHANNELS)[None, :]
        tile_0 = tl.load(upper, mask=has_0[:, None] & in_row, other=0)
        tile_1 = tl.load(upper + stride, mask=has_1[:, None] & in_row, other=0)
        tile_2 = tl.load(lower, mask=has_2[:, None] & in_row, other=0)
        tile_3 = tl.load(lower + stride, mask=has_3[:, None] & in_row, other=0)
    return tile_0, tile_1, tile_2, tile_3


@jit
def _copy_pixels(
    maps: Pointer, pixel: Tile, exists: Tile, stride: Scalar, CHANNELS: tl.constexpr
) -> Tile:
    return gather_tile(maps, tl.where(exists, pixel, 0), exists, stride, 0, CHANNELS, True)


@jit
def read_query_rows(
    rows: Pointer, stride: Scalar, queries: Scalar, channels: Scalar, ROWS: tl.constexpr,
    POINTS: tl.constexpr, CHANNELS: tl.constexpr,
) -> Tile:  # fmt: skip
    """For each lane, the first `channels` of its query's row, and then zeros."""
    query = tl.arange(0, ROWS * POINTS)
    if POINTS > 1:
        query //= POINTS
    pointers = rows + query.to(tl.int64)[:, None] * stride + tl.arange(0, CHANNELS)[None, :]
    mask = (query < queries)[:, None] & lanes_left(0, channels, CHANNELS)[None, :]
    return tl.load(pointers, mask=mask, other=0)
