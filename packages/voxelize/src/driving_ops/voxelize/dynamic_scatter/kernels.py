"""Triton kernels that turn rows of `coors` into keys, and the sorted points into voxels."""

import triton.language as tl

from .._runtime.accelerator.index_kernels import is_at_least, is_less
from .._runtime.accelerator.jit import jit, lanes_left, program_tasks
from .._runtime.accelerator.kernel_types import OptionalPointer, Pointer
from .._runtime.accelerator.table_kernels import open_table, read_column, store_table
from ..unique_voxel.kernels import read_sorted


@jit
def pack_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    count: tl.int32,
    keys: Pointer,
    largest: Pointer,
    coors: Pointer,
    row_stride: tl.int64,
    column_stride: tl.int64,
    LANES: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """Each row's flat index in a grid that reaches to `largest`, or -1 if it is dropped."""
    lanes = tl.arange(0, LANES)
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        first = tl.cast(task, tl.int64) * LANES
        present = lanes_left(first, count, LANES)
        rows = coors + first * row_stride + lanes.to(tl.int64) * row_stride
        lowest = tl.load(rows, mask=present, other=0)
        key = lowest.to(tl.int64)
        for column in tl.static_range(1, COLUMNS):
            cell = tl.load(rows + column * column_stride, mask=present, other=0)
            key = key * (tl.load(largest + column).to(tl.int64) + 1) + cell
            lowest = tl.minimum(lowest, cell)
        tl.store(keys + first + lanes, tl.where(is_less(lowest, 0), -1, key), mask=present)


@jit
def pack_words_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    count: tl.int32,
    words: Pointer,
    largest: Pointer,
    coors: Pointer,
    LANES: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """`pack_kernel` for the NPU, which has no int64 vectors and so writes a key as two words.

    The low word is the flat index of a row's last two columns, and the high word of the others.
    `coors` are contiguous int32.
    """
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        first = tl.cast(task, tl.int64) * LANES
        left = count - first
        cells = open_table(coors + first * COLUMNS, COLUMNS, left, COLUMNS, LANES, NPU=True)
        high = read_column(cells, 0, NPU=True)
        line, last = read_column(cells, COLUMNS - 2, True), read_column(cells, COLUMNS - 1, True)
        low = line * (tl.load(largest + (COLUMNS - 1)) + 1) + last
        lowest = tl.minimum(high, tl.minimum(line, last))
        if COLUMNS == 4:
            second = read_column(cells, 1, NPU=True)
            high, lowest = high * (tl.load(largest + 1) + 1) + second, tl.minimum(lowest, second)
        kept = is_at_least(lowest, 0)
        low, high = tl.where(kept, low, -1), tl.where(kept, high, -1)
        store_table(words + first * 2, left, low, high, None, None, NPU=True)


@jit
def list_voxels_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    count: tl.int32,
    voxel_coors: Pointer,
    point_voxel: OptionalPointer,
    voxels: Pointer,
    order: Pointer,
    coors: Pointer,
    row_stride: tl.int64,
    column_stride: tl.int64,
    LANES: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """Copies each voxel's cell from its first point, and fills `point_voxel` if it is given.

    `order` lists the points sorted by cell, and `voxels` their voxels in that order. For CUDA.
    """
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        first = tl.cast(task, tl.int32) * LANES
        present = lanes_left(first, count, LANES)
        point = tl.load(order + first + tl.arange(0, LANES), mask=present, other=0)
        voxel, is_start = read_sorted(voxels, first, count, LANES)
        if point_voxel is not None:
            tl.store(point_voxel + point, voxel, mask=present)
        sources, targets = coors + point * row_stride, voxel_coors + voxel.to(tl.int64) * COLUMNS
        for column in tl.static_range(COLUMNS):
            cell = tl.load(sources + column * column_stride, mask=is_start, other=0)
            tl.store(targets + column, cell.to(tl.int32), mask=is_start)
