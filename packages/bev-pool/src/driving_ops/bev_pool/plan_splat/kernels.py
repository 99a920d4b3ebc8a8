"""Triton kernels for `plan_splat`."""

import triton.language as tl

from .._runtime.accelerator.cells import point_cells
from .._runtime.accelerator.jit import jit, lanes_left, locate_tile, program_tasks, quotient


@jit
def locate_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    cells: tl.tensor,
    points: tl.tensor,
    per_sample: tl.int32,
    tiles_per_sample: tl.int32,
    low_x: tl.float32,
    low_y: tl.float32,
    low_z: tl.float32,
    size_x: tl.float32,
    size_y: tl.float32,
    size_z: tl.float32,
    nx: tl.int32,
    ny: tl.int32,
    nz: tl.int32,
    TRUNC: tl.constexpr,
    LANES: tl.constexpr,
) -> None:
    lanes = tl.arange(0, LANES)
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        sample, first, _ = locate_tile(task, tiles_per_sample, 1, LANES, 1)
        present = lanes_left(first, per_sample, LANES)
        first += sample * per_sample
        x, y, z, kept = point_cells(
            points + first * 3 + lanes * 3, present,
            low_x, low_y, low_z, size_x, size_y, size_z, nx, ny, nz, TRUNC,
        )  # fmt: skip
        cell = ((sample.to(tl.int32) * nz + z) * ny + y) * nx + x
        tl.store(cells + first + lanes, tl.where(kept, cell, -1), mask=present)


@jit
def ranks_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    ranks_depth: tl.tensor,
    ranks_feat: tl.tensor,
    order: tl.tensor,
    sorted_cells: tl.tensor,
    count: tl.int32,
    cell_count: tl.int32,
    depths: tl.int32,
    image: tl.int32,
    LANES: tl.constexpr,
) -> None:
    lanes = tl.arange(0, LANES)
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        first = tl.cast(task, tl.int64) * LANES
        present = lanes_left(first, count, LANES)
        point = tl.load(order + first + lanes, mask=present, other=0)
        dropped = tl.load(sorted_cells + first + lanes, mask=present, other=0) == cell_count
        plane = quotient(point, image)
        pixel = point - (plane - quotient(plane, depths)) * image
        tl.store(ranks_depth + first + lanes, tl.where(dropped, -1, point), mask=present)
        tl.store(ranks_feat + first + lanes, tl.where(dropped, -1, pixel), mask=present)
