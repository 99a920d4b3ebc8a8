"""Adds up rows in a fixed order, on CUDA and the NPU."""

import triton.language as tl

from .._runtime.accelerator.jit import aligned, jit, lanes_left, locate_tile, program_tasks, widen
from .._runtime.accelerator.kernel_types import Pointer
from .._runtime.accelerator.row_kernels import tile_pointers


@jit
def sum_rows_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    sums: Pointer,
    rows: Pointer,
    row_count: tl.int64,
    part_rows: tl.int64,
    columns: tl.int64,
    column_tiles: tl.int32,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    ALIGNMENT: tl.constexpr,
) -> None:
    """A task writes `COLUMNS` of one row of `sums`, which adds up `part_rows` consecutive rows."""
    columns = aligned(columns, ALIGNMENT)
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        part, _row, column = locate_tile(task, 1, column_tiles, ROWS, COLUMNS)
        first = part * part_rows
        count = tl.minimum(row_count - first, part_rows).to(tl.int32)
        total = widen(tl.zeros((ROWS, COLUMNS), rows.dtype.element_ty))
        for done in range(0, count, ROWS):
            start = rows + ((first + done) * columns + column)
            lines, mask = tile_pointers(
                start, columns, count - done, columns - column, ROWS, COLUMNS
            )
            total += widen(tl.load(lines, mask=mask, other=0.0))
        targets = sums + (part * columns + column) + tl.arange(0, COLUMNS)
        tl.store(targets, tl.sum(total, 0), mask=lanes_left(column, columns, COLUMNS))
