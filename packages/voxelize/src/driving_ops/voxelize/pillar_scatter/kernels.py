"""The Triton kernel that gives each row of `coors` its flat pillar, or -1."""

import triton.language as tl

from .._runtime.accelerator.index_kernels import clamp_index
from .._runtime.accelerator.jit import jit, lanes_left, program_tasks
from .._runtime.accelerator.kernel_types import Pointer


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
) -> None:
    lanes = tl.arange(0, LANES)
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        first = tl.cast(task, tl.int64) * LANES
        present = lanes_left(first, count, LANES)
        rows = coors + first * 4 + lanes * 4
        b, has_b = clamp_index(tl.load(rows, mask=present, other=0), batches)
        y, has_y = clamp_index(tl.load(rows + 2, mask=present, other=0), ny)
        x, has_x = clamp_index(tl.load(rows + x_column, mask=present, other=0), nx)
        inside = has_b & has_y & has_x
        pillar = (b.to(tl.int32) * ny + y.to(tl.int32)) * nx + x.to(tl.int32)
        tl.store(pillars + first + lanes, tl.where(inside, pillar, -1), mask=present)
