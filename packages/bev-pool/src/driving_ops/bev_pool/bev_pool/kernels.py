"""The Triton kernel that finds `bev_pool`'s cells; the shared kernels move the features."""

import triton.language as tl

from .._runtime.accelerator.jit import jit, lanes_left, program_tasks


@jit
def row_cells_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    cells: tl.tensor,
    geom_feat: tl.tensor,
    count: tl.int32,
    batch: tl.int32,
    depth: tl.int32,
    height: tl.int32,
    width: tl.int32,
    LANES: tl.constexpr,
) -> None:
    lanes = tl.arange(0, LANES)
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        first = tl.cast(task, tl.int64) * LANES
        present = lanes_left(first, count, LANES)
        rows = geom_feat + first * 4 + lanes * 4
        cell, outside = _add_axis(lanes * 0, lanes * 0, rows + 3, present, batch)
        cell, outside = _add_axis(cell, outside, rows + 2, present, depth)
        cell, outside = _add_axis(cell, outside, rows, present, height)
        cell, outside = _add_axis(cell, outside, rows + 1, present, width)
        tl.store(cells + first + lanes, tl.where(outside == 0, cell, -1), mask=present)


@jit
def _add_axis(
    cell: tl.tensor, outside: tl.tensor, column: tl.tensor, present: tl.tensor, size: tl.tensor
) -> tuple[tl.tensor, tl.tensor]:
    """Clamps rather than compares, since equality is the NPU's one int32 vector comparison."""
    index = tl.load(column, mask=present, other=0)
    clamped = tl.minimum(tl.maximum(index, 0), size - 1)
    return cell * size + clamped.to(tl.int32), outside | (clamped ^ index)
