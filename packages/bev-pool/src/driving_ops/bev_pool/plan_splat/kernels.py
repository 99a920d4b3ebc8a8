"""Triton kernels for `plan_splat`."""

import triton.language as tl

from .._runtime.accelerator.cells import point_cells
from .._runtime.accelerator.index_kernels import clamp_index, count_below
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
        x, y, z, _kept = point_cells(
            points + first * 3 + lanes * 3, present,
            low_x, low_y, low_z, size_x, size_y, size_z, nx, ny, nz, TRUNC,
        )  # fmt: skip
        cell = ((sample.to(tl.int32) * nz + z) * ny + y) * nx + x
        tl.store(cells + first + lanes, tl.where((x | y | z) == -1, -1, cell), mask=present)


@jit
def cell_keys_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    count: tl.int32,
    keys: tl.tensor,
    cells: tl.tensor,
    cell_count: tl.int32,
    LANES: tl.constexpr,
) -> None:
    """Each point's cell, or `cell_count` if it is dropped."""
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        first = tl.cast(task, tl.int32) * LANES
        places, present = first + tl.arange(0, LANES), lanes_left(first, count, LANES)
        cell, kept = clamp_index(tl.load(cells + places, mask=present), cell_count)
        tl.store(keys + places, tl.where(kept, cell, cell_count), mask=present)


@jit
def ranks_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    count: tl.int32,
    ranks_depth: tl.tensor,
    ranks_feat: tl.tensor,
    run_ends: tl.tensor,
    order: tl.tensor,
    sorted_cells: tl.tensor,
    cell_count: tl.int32,
    depths: tl.int32,
    image: tl.int32,
    LANES: tl.constexpr,
) -> None:
    """The ranks of the sorted points, and 1 in `run_ends` where the next has another cell."""
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        first = tl.cast(task, tl.int32) * LANES
        places, present = first + tl.arange(0, LANES), lanes_left(first, count, LANES)
        point = tl.load(order + places, mask=present, other=0).to(tl.int32)
        cell = tl.load(sorted_cells + places, mask=present, other=0)
        after = tl.load(sorted_cells + 1 + places, mask=lanes_left(first + 1, count, LANES))
        plane = quotient(point, image)
        pixel = point - (plane - quotient(plane, depths)) * image
        tl.store(ranks_depth + places, tl.where(cell == cell_count, -1, point), mask=present)
        tl.store(ranks_feat + places, tl.where(cell == cell_count, -1, pixel), mask=present)
        tl.store(run_ends + places, tl.where(cell == after, 0, 1), mask=present)


@jit
def intervals_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    borders: tl.int32,
    interval_offsets: tl.tensor,
    interval_cells: tl.tensor,
    run_starts: tl.tensor,
    sorted_cells: tl.tensor,
    count: tl.int32,
    cell_count: tl.int32,
    LANES: tl.constexpr,
) -> None:
    """Makes the runs of kept points intervals, and pads the rest."""
    kept = count_below(sorted_cells, count * 0, count, cell_count)
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        first = tl.cast(task, tl.int32) * LANES
        places, present = first + tl.arange(0, LANES), lanes_left(first, borders, LANES)
        offset = tl.minimum(tl.load(run_starts + places, mask=present, other=0), kept)
        cell = tl.load(sorted_cells + tl.minimum(offset, count - 1))
        cell = tl.where(offset == kept, cell_count, cell)
        tl.store(interval_offsets + places, offset, mask=present)
        tl.store(interval_cells + places, cell, mask=lanes_left(first, borders - 1, LANES))
