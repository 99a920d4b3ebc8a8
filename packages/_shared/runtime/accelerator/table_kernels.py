"""Reads and writes tables of a few columns, such as points or cells, with a lane for each row.

The NPU pads each value of a strided load or store to 32 bytes, and computes on them one at a time.
So it copies whole rows and transposes them on chip, which makes each column a dense vector.
"""

import triton.language as tl

from .jit import jit, lanes_left
from .kernel_types import Pointer, Scalar, Tile
from .row_kernels import put_row, take_row, tile_pointers

_BLOCK_BITS = tl.constexpr(256)  # the NPU transposes rows of this size


@jit
def transposed_rows(
    rows: Pointer,
    stride: Scalar,
    count: Scalar,
    other: tl.constexpr,
    COLUMNS: tl.constexpr,
    LANES: tl.constexpr,
) -> Tile:
    """`open_table` on the NPU. Lanes past `count` get `other`, unless that is None."""
    WIDTH: tl.constexpr = _BLOCK_BITS // rows.dtype.element_ty.primitive_bitwidth
    pointers, mask = tile_pointers(rows, stride, count, COLUMNS, LANES, WIDTH)
    tile = tl.load(pointers, mask=mask, other=other)
    if tile.dtype.is_floating():
        tile = tile.to(tl.float32)
    return tl.trans(tile, 1, 0)


@jit
def open_table(
    rows: Pointer,
    stride: Scalar,
    count: Scalar,
    COLUMNS: tl.constexpr,
    LANES: tl.constexpr,
    NPU: tl.constexpr,
) -> Tile:
    """What `read_column` takes, for the first `COLUMNS` columns of `count` rows, `stride` apart.

    There must be a row, and on the NPU they must not overlap. Further lanes get arbitrary values.
    """
    if NPU:
        table = transposed_rows(rows, stride, count, None, COLUMNS, LANES)
    else:
        last_lane = tl.minimum(count, LANES).to(tl.int32) - 1
        table = rows + tl.minimum(tl.arange(0, LANES), last_lane).to(tl.int64) * stride
    return table


@jit
def read_column(table: Tile, column: Scalar, NPU: tl.constexpr) -> Tile:
    if NPU:  # noqa: SIM108
        values = take_row(table, tl.cast(column, tl.int32))
    else:
        values = tl.load(table + column)
    return values


@jit
def store_table(
    rows: Pointer, count: Scalar, a: Tile, b: Tile, c: Tile, d: Tile, NPU: tl.constexpr
) -> None:
    """Writes up to `count` contiguous rows of int32 columns. `d`, or `c` and `d`, may be None."""
    LANES: tl.constexpr = a.shape[0]
    COLUMNS: tl.constexpr = 2 + (c is not None) + (d is not None)
    if NPU:
        WIDTH: tl.constexpr = _BLOCK_BITS // 32
        table = put_row(tl.zeros((WIDTH, LANES), tl.int32), tl.cast(0, tl.int32), a, NPU)
        table = put_row(table, tl.cast(1, tl.int32), b, NPU)
        if c is not None:
            table = put_row(table, tl.cast(2, tl.int32), c, NPU)
        if d is not None:
            table = put_row(table, tl.cast(3, tl.int32), d, NPU)
        pointers, mask = tile_pointers(rows, COLUMNS, count, COLUMNS, LANES, WIDTH)
        tl.store(pointers, tl.trans(table, 1, 0), mask=mask)
    else:
        starts, present = rows + tl.arange(0, LANES) * COLUMNS, lanes_left(0, count, LANES)
        tl.store(starts, a, mask=present)
        tl.store(starts + 1, b, mask=present)
        if c is not None:
            tl.store(starts + 2, c, mask=present)
        if d is not None:
            tl.store(starts + 3, d, mask=present)
