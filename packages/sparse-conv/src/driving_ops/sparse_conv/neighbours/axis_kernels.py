"""Device functions for what a tap joins along one axis.

A convolution leads from a fine grid to a coarse one, and a transposed one back. On either, a tap
joins the cells for which `fine = coarse * stride + offset`, where its offset is
`tap * dilation - padding`. Every vector here stays within int32, whatever the sizes.
"""

import triton.language as tl

from .._runtime.accelerator.jit import jit, quotient
from .._runtime.accelerator.kernel_types import Scalar, Tile


@jit
def split_index(index: Scalar, size_y: Scalar, size_x: Scalar) -> tuple[Scalar, Scalar, Scalar]:
    """The z, y and x of a flat `index`."""
    line = index // size_x
    return line // size_y, line % size_y, index % size_x


@jit
def _joined_cells(
    offset: Scalar, stride: Scalar, coarse_cells: Scalar, fine_cells: Scalar
) -> tuple[Scalar, Scalar, Scalar]:
    """The first coarse and fine cell that a tap joins, and the number of such pairs."""
    before = tl.maximum(-offset, 1) - 1
    coarse = tl.where(offset < 0, before // stride + 1, 0)
    fine = tl.where(offset < 0, stride - 1 - before % stride, offset)
    room = fine_cells - fine
    count = tl.where(room > 0, (tl.maximum(room, 1) - 1) // stride + 1, 0)
    return coarse, fine, tl.maximum(tl.minimum(count, coarse_cells - coarse), 0)


@jit
def joined_cell(
    cell: Tile,
    offset: Scalar,
    stride: Scalar,
    cells: Scalar,
    other_cells: Scalar,
    FROM_COARSE: tl.constexpr,
) -> Tile:
    """The cell of the other grid that a tap joins to each `cell`, or -1. -1 is joined to none."""
    if FROM_COARSE:
        start, other_start, count = _joined_cells(offset, stride, cells, other_cells)
        step = tl.minimum(tl.maximum(cell, start) - start, tl.maximum(count - 1, 0))
        nearest, other = start + step, other_start + step * stride
    else:
        other_start, start, count = _joined_cells(offset, stride, other_cells, cells)
        step = quotient(tl.maximum(cell, start) - start, stride)
        step = tl.minimum(step, tl.maximum(count - 1, 0))
        nearest, other = start + step * stride, other_start + step
    # With no pair, the `|` turns every cell into -1, which `nearest` never is.
    return tl.where(nearest == (cell | tl.where(count > 0, 0, -1)), other, -1)


@jit
def reach(
    cell: Tile,
    slot: Scalar,
    period: Scalar,
    kernel: Scalar,
    stride: Scalar,
    padding: Scalar,
    dilation: Scalar,
    cells: Scalar,
    output_cells: Scalar,
    TRANSPOSED: tl.constexpr,
) -> tuple[Tile, Tile]:
    """The output that each input `cell` reaches through a slot, or -1, and the tap that does it.

    A slot is `period` consecutive taps, of which the stride lets at most one through.
    """
    output, taken = tl.full(cell.shape, -1, tl.int32), tl.zeros(cell.shape, tl.int32)
    first = slot * period
    for step in range(tl.minimum(period, kernel - first)):
        tap = first + tl.cast(step, tl.int32)
        offset = tap * dilation - padding
        joined = joined_cell(cell, offset, stride, cells, output_cells, TRANSPOSED)
        output, taken = tl.maximum(output, joined), tl.where(joined == -1, taken, tap)
    return output, taken


@jit
def count_slots(kernel: Scalar, period: Scalar) -> Scalar:
    return (kernel - 1) // period + 1
