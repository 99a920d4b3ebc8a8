"""The Triton kernel that finds `bev_pool`'s cells; the shared kernels move the features."""

import triton.language as tl

from .._runtime.accelerator.jit import jit, lanes_left, program_tasks
from .._runtime.accelerator.kernel_types import Pointer, Scalar, Tile
from .._runtime.accelerator.table_kernels import open_table, read_column


@jit
def row_cells_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    cells: Pointer,
    geom_feat: Pointer,
    count: tl.int32,
    batch: tl.int32,
    depth: tl.int32,
    height: tl.int32,
    width: tl.int32,
    LANES: tl.constexpr,
    NPU: tl.constexpr,
) -> None:
    """Turns each row's (h, w, d, b) into its flat cell, or -1 outside the grid."""
    lanes = tl.arange(0, LANES)
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        first = tl.cast(task, tl.int64) * LANES
        present = lanes_left(first, count, LANES)
        rows = open_table(geom_feat + first * 4, 4, count - first, COLUMNS=4, LANES=LANES, NPU=NPU)
        cell, outside = lanes * 0, lanes * 0
        cell, outside = _add_axis(cell, outside, read_column(rows, 3, NPU), batch)
        cell, outside = _add_axis(cell, outside, read_column(rows, 2, NPU), depth)
        cell, outside = _add_axis(cell, outside, read_column(rows, 0, NPU), height)
        cell, outside = _add_axis(cell, outside, read_column(rows, 1, NPU), width)
        tl.store(cells + first + lanes, tl.where(outside == 0, cell, -1), mask=present)


@jit
def _add_axis(cell: Tile, outside: Tile, index: Tile, size: Scalar) -> tuple[Tile, Tile]:
    """Extends the flat `cell` by one axis. `outside` gets nonzero if the index is out of range.

    That is so when clamping changes it. Testing with `<` would be scalar code on the NPU.
    """
    clamped = tl.minimum(tl.maximum(index, 0), size - 1)
    return cell * size + clamped.to(tl.int32), outside | (clamped ^ index)
