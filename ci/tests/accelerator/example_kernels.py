"""Small kernels, most of them wrong on purpose, for the tests of the checks themselves."""

import triton.language as tl
from runtime.accelerator.cells import point_cells
from runtime.accelerator.jit import jit, lanes_left


@jit
def number_programs(tasks: tl.int32, tasks_per_program: tl.int32, result, stride: tl.int32):
    tl.store(result + tl.program_id(0) * stride, tl.program_id(0).to(tl.float32))


@jit
def gather_unclamped(tasks: tl.int32, tasks_per_program: tl.int32, values, index):
    row = tl.load(index + tl.arange(0, 4))
    tl.store(values + tl.arange(0, 4), tl.load(values + row, mask=row >= 0, other=0.0))


@jit
def store_where_positive(tasks: tl.int32, tasks_per_program: tl.int32, values, index):
    tl.store(values + tl.arange(0, 4), 1.0, mask=tl.load(index + tl.arange(0, 4)) > 0)


@jit
def sum_pairs(tasks: tl.int32, tasks_per_program: tl.int32, values):
    pairs = tl.load(values + tl.arange(0, 2)[:, None] * 2 + tl.arange(0, 2)[None, :])
    tl.store(values + tl.arange(0, 2), tl.sum(pairs, 1))


@jit
def divide_approximately(tasks: tl.int32, tasks_per_program: tl.int32, values):
    tl.store(values, tl.load(values) / tl.load(values + 1))


@jit
def cells_of_a_cube(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    result,
    points,
    count: tl.int32,
    low: tl.float32,
    size: tl.float32,
    cells: tl.int32,
    TRUNC: tl.constexpr,
):
    lanes, present = tl.arange(0, 1024), lanes_left(0, count, 1024)
    x, _, _, kept = point_cells(
        points + lanes * 3, present, low, low, low, size, size, size, cells, cells, cells, TRUNC
    )
    tl.store(result + lanes, tl.where(kept, x, -1), mask=present)
