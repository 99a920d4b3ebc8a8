"""Triton kernels for the conversions. A cell's axes `a`, `b`, `c` are in layout order."""

import triton.language as tl

from .._runtime.accelerator.cells import axis_cell, is_in_grid
from .._runtime.accelerator.index_kernels import is_at_least, is_less
from .._runtime.accelerator.jit import jit, lanes_left, load_padded, program_tasks, quotient
from .._runtime.accelerator.kernel_types import Pointer, Scalar, Tile
from .._runtime.accelerator.table_kernels import open_table, read_column, store_table


@jit
def store_cells(
    coors: Pointer,
    count: Scalar,
    cloud: Tile,
    a: Tile,
    b: Tile,
    c: Tile,
    kept: Tile,
    NPU: tl.constexpr,
) -> None:
    """Writes up to `count` rows of cells, or of -1. They begin with `cloud` unless it is None."""
    a = tl.where(kept, a, -1).to(tl.int32)
    b = tl.where(kept, b, -1).to(tl.int32)
    c = tl.where(kept, c, -1).to(tl.int32)
    if cloud is None:
        store_table(coors, count, a, b, c, None, NPU)
    else:
        store_table(coors, count, cloud, a, b, c, NPU)


@jit
def store_decoded(
    coors: Pointer,
    count: Scalar,
    cloud: Tile,
    key: Tile,
    cells_a: Scalar,
    cells_b: Scalar,
    cells_c: Scalar,
    NPU: tl.constexpr,
) -> None:
    """`store_cells` for the cell of each key. A key outside the grid gives -1."""
    line = quotient(key, cells_c)
    a = quotient(line, cells_b)
    kept = is_at_least(key, 0) & is_less(a, cells_a)
    store_cells(coors, count, cloud, a, line - a * cells_b, key - line * cells_c, kept, NPU)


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
    KEY_BITS: tl.constexpr,
    NPU: tl.constexpr,
) -> None:
    """Writes each point's key, computed in `KEY_BITS`, or with 0 of them its three coordinates."""
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        first = tl.cast(task, tl.int64) * LANES
        xyz = open_table(points + first * stride, stride, count - first, 3, LANES, NPU)
        a = axis_cell(read_column(xyz, 0, NPU), low_x, end_x, size_x, cells_x, TRUNC=False)
        b = axis_cell(read_column(xyz, 1, NPU), low_y, end_y, size_y, cells_y, TRUNC=False)
        c = axis_cell(read_column(xyz, 2, NPU), low_z, end_z, size_z, cells_z, TRUNC=False)
        kept = is_in_grid(a, b, c)
        if ZYX:
            a, c = c, a
        if KEY_BITS == 0:
            store_cells(result + first * 3, count - first, None, a, b, c, kept, NPU)
        else:
            if KEY_BITS == 64:
                a = a.to(tl.int64)
            key = tl.where(kept, (a * cells_y + b) * (cells_x if ZYX else cells_z) + c, -1)
            present = lanes_left(first, count, LANES)
            tl.store(result + first + tl.arange(0, LANES), key, mask=present)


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
    NPU: tl.constexpr,
) -> None:
    lanes = tl.arange(0, LANES)
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        first = tl.cast(task, tl.int64) * LANES
        present = lanes_left(first, count, LANES)
        key = load_padded(keys + first + lanes, present, other=0)
        store_decoded(coors + first * 3, count - first, None, key, cells_a, cells_b, cells_c, NPU)
