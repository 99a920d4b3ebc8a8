"""Triton kernels for the conversions. A cell's axes `a`, `b`, `c` are in layout order."""

import triton.language as tl

from .._runtime.accelerator.cells import point_cells
from .._runtime.accelerator.jit import jit, lanes_left, load_padded, program_tasks, quotient


@jit
def store_cells(
    rows: tl.tensor, present: tl.tensor, a: tl.tensor, b: tl.tensor, c: tl.tensor, kept: tl.tensor
) -> None:
    tl.store(rows, tl.where(kept, a, -1).to(tl.int32), mask=present)
    tl.store(rows + 1, tl.where(kept, b, -1).to(tl.int32), mask=present)
    tl.store(rows + 2, tl.where(kept, c, -1).to(tl.int32), mask=present)


@jit
def store_decoded(
    rows: tl.tensor,
    present: tl.tensor,
    key: tl.tensor,
    cells_a: tl.tensor,
    cells_b: tl.tensor,
    cells_c: tl.tensor,
) -> None:
    line = quotient(key, cells_c)
    a = quotient(line, cells_b)
    kept = (key >= 0) & (a < cells_a)
    store_cells(rows, present, a, line - a * cells_b, key - line * cells_c, kept)


@jit
def locate_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    count: tl.int32,
    result: tl.tensor,
    points: tl.tensor,
    stride: tl.int64,
    low_x: tl.float32,
    low_y: tl.float32,
    low_z: tl.float32,
    size_x: tl.float32,
    size_y: tl.float32,
    size_z: tl.float32,
    cells_x: tl.int32,
    cells_y: tl.int32,
    cells_z: tl.int32,
    LANES: tl.constexpr,
    ZYX: tl.constexpr,
    KEYS: tl.constexpr,
) -> None:
    lanes = tl.arange(0, LANES)
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        first = tl.cast(task, tl.int64) * LANES
        present = lanes_left(first, count, LANES)
        a, b, c, kept = point_cells(
            points + first * stride + lanes.to(tl.int64) * stride, present,
            low_x, low_y, low_z, size_x, size_y, size_z, cells_x, cells_y, cells_z, False,
        )  # fmt: skip
        if ZYX:
            a, c = c, a
        if KEYS:
            key = (a.to(result.dtype.element_ty) * cells_y + b) * (cells_x if ZYX else cells_z) + c
            tl.store(result + first + lanes, tl.where(kept, key, -1), mask=present)
        else:
            store_cells(result + first * 3 + lanes * 3, present, a, b, c, kept)


@jit
def decode_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    count: tl.int32,
    coors: tl.tensor,
    keys: tl.tensor,
    cells_a: tl.int32,
    cells_b: tl.int32,
    cells_c: tl.int32,
    LANES: tl.constexpr,
) -> None:
    lanes = tl.arange(0, LANES)
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        first = tl.cast(task, tl.int64) * LANES
        present = lanes_left(first, count, LANES)
        key = load_padded(keys + first + lanes, present, 0)
        store_decoded(coors + first * 3 + lanes * 3, present, key, cells_a, cells_b, cells_c)
