"""The Triton kernel that gives each row of `coors` its flat pillar, or -1."""

import triton.language as tl

from .._runtime.accelerator.index_kernels import clamp_index
from .._runtime.accelerator.jit import jit, lanes_left, program_tasks
from .._runtime.accelerator.kernel_types import Pointer
from .._runtime.accelerator.table_kernels import open_table, read_column


@jit
def pillar_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    count: tl.int32,
    pillars: Pointer,
    coors: Pointer,
    x_column: tl.int32,
    batches: tl.int32,
    ny: tl.int32,
    nx: tl.int32,
    LANES: tl.constexpr,
    NPU: tl.constexpr,
) -> None:
    lanes = tl.arange(0, LANES)
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        first = tl.cast(task, tl.int64) * LANES
        present = lanes_left(first, count, LANES)
        cells = open_table(coors + first * 4, 4, count - first, COLUMNS=4, LANES=LANES, NPU=NPU)
        b, has_b = clamp_index(read_column(cells, 0, NPU), batches)
        y, has_y = clamp_index(read_column(cells, 2, NPU), ny)
        x, has_x = clamp_index(read_column(cells, x_column, NPU), nx)
        inside = has_b & has_y & has_x
        pillar = (b.to(tl.int32) * ny + y.to(tl.int32)) * nx + x.to(tl.int32)
        tl.store(pillars + first + lanes, tl.where(inside, pillar, -1), mask=present)
