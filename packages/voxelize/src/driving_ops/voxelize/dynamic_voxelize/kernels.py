"""Triton kernels for the conversions. A cell's axes `a`, `b`, `c` are in layout order."""

import triton.language as tl

from .._runtime.accelerator.cells import axis_cell, is_in_grid
from .._runtime.accelerator.jit import jit, lanes_left, load_padded, program_tasks, quotient
from .._runtime.accelerator.kernel_types import Pointer, Pointers, Scalar, Tile


@jit
def store_cells(rows: Pointers, present: Tile, a: Tile, b: Tile, c: Tile, kept: Tile) -> None:
    tl.store(rows, tl.where(kept, a, -1).to(tl.int32), mask=present)
    tl.store(rows + 1, tl.where(kept, b, -1).to(tl.int32), mask=present)
    tl.store(rows + 2, tl.where(kept, c, -1).to(tl.int32), mask=present)


@jit
def store_decoded(
    rows: Pointers,
    present: Tile,
    key: Tile,
    cells_a: Scalar,
    cells_b: Scalar,
    cells_c: Scalar,
) -> None:
    """Writes the three coordinates of each key, or -1 for a key outside the grid."""
    line = quotient(key, cells_c)
    a = quotient(line, cells_b)
    kept = (key >= 0) & (a < cells_a)
    store_cells(rows, present, a=a, b=line - a * cells_b, c=key - line * cells_c, kept=kept)


@jit
def locate_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    count: tl.int32,
    result: Pointer,
    points: Pointer,
    stride: tl.int64,
    low_x: tl.float32,
    low_y: tl.float32,
    low_z: tl.float32,
    end_x: tl.float32,
    end_y: tl.float32,
    end_z: tl.float32,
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
    """Writes each point's key if `KEYS`, and otherwise its three coordinates."""
    lanes = tl.arange(0, LANES)
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        first = tl.cast(task, tl.int64) * LANES
        present = lanes_left(first, count, LANES)
        rows = points + first * stride + lanes.to(tl.int64) * stride
        a = axis_cell(rows, present, low_x, end_x, size_x, cells_x, TRUNC=False)
        b = axis_cell(rows + 1, present, low_y, end_y, size_y, cells_y, TRUNC=False)
        c = axis_cell(rows + 2, present, low_z, end_z, size_z, cells_z, TRUNC=False)
        kept = present & is_in_grid(a, b, c)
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
    coors: Pointer,
    keys: Pointer,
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
        key = load_padded(keys + first + lanes, present, other=0)
        store_decoded(coors + first * 3 + lanes * 3, present, key, cells_a, cells_b, cells_c)
