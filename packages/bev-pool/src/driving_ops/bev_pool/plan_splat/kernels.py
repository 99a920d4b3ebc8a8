"""Triton kernels for `plan_splat`."""

import triton.language as tl

from .._runtime.accelerator.cells import axis_cell, is_in_grid
from .._runtime.accelerator.index_kernels import clamp_index, count_below
from .._runtime.accelerator.jit import jit, lanes_left, locate_tile, program_tasks, quotient
from .._runtime.accelerator.kernel_types import Pointer
from .._runtime.accelerator.table_kernels import open_table, read_column


@jit
def locate_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    point_cells: Pointer,
    points: Pointer,
    per_sample: tl.int32,
    tiles_per_sample: tl.int32,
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
    TRUNC: tl.constexpr,
    LANES: tl.constexpr,
    NPU: tl.constexpr,
) -> None:
    """Each point's flat cell in the whole batch's maps, or -1."""
    lanes = tl.arange(0, LANES)
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        sample, first, _ = locate_tile(
            task, tiles_per_sample, channel_tiles=1, ROWS=LANES, CHANNELS=1
        )
        left, present = per_sample - first, lanes_left(first, per_sample, LANES)
        first += sample * per_sample
        xyz = open_table(points + first * 3, 3, left, COLUMNS=3, LANES=LANES, NPU=NPU)
        x = axis_cell(read_column(xyz, 0, NPU), low_x, end_x, size_x, cells_x, TRUNC)
        y = axis_cell(read_column(xyz, 1, NPU), low_y, end_y, size_y, cells_y, TRUNC)
        z = axis_cell(read_column(xyz, 2, NPU), low_z, end_z, size_z, cells_z, TRUNC)
        cell = ((sample.to(tl.int32) * cells_z + z) * cells_y + y) * cells_x + x
        tl.store(point_cells + first + lanes, tl.where(is_in_grid(x, y, z), cell, -1), mask=present)


@jit
def cell_keys_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    count: tl.int32,
    keys: Pointer,
    point_cells: Pointer,
    cell_count: tl.int32,
    LANES: tl.constexpr,
) -> None:
    """Each point's cell, or `cell_count` if it is dropped."""
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        first = tl.cast(task, tl.int32) * LANES
        places, present = first + tl.arange(0, LANES), lanes_left(first, count, LANES)
        cell, kept = clamp_index(tl.load(point_cells + places, mask=present), cell_count)
        tl.store(keys + places, tl.where(kept, cell, cell_count), mask=present)


@jit
def ranks_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    count: tl.int32,
    ranks_depth: Pointer,
    ranks_feat: Pointer,
    run_ends: Pointer,
    order: Pointer,
    sorted_cells: Pointer,
    cell_count: tl.int32,
    depths: tl.int32,
    pixels: tl.int32,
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
        # A point's rank is (camera * depths + depth) * pixels + pixel. This removes the depth.
        plane = quotient(point, pixels)
        feature_row = point - (plane - quotient(plane, depths)) * pixels
        tl.store(ranks_depth + places, tl.where(cell == cell_count, -1, point), mask=present)
        tl.store(ranks_feat + places, tl.where(cell == cell_count, -1, feature_row), mask=present)
        tl.store(run_ends + places, tl.where(cell == after, 0, 1), mask=present)


@jit
def intervals_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    offset_count: tl.int32,
    interval_offsets: Pointer,
    interval_cells: Pointer,
    run_starts: Pointer,
    sorted_cells: Pointer,
    point_count: tl.int32,
    cell_count: tl.int32,
    LANES: tl.constexpr,
) -> None:
    """Writes an interval for each run of kept points in one cell, then empty ones as padding."""
    kept = count_below(sorted_cells, low=point_count * 0, high=point_count, goal=cell_count)
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        first = tl.cast(task, tl.int32) * LANES
        places, present = first + tl.arange(0, LANES), lanes_left(first, offset_count, LANES)
        offset = tl.minimum(tl.load(run_starts + places, mask=present, other=0), kept)
        cell = tl.load(sorted_cells + tl.minimum(offset, point_count - 1))
        cell = tl.where(offset == kept, cell_count, cell)
        tl.store(interval_offsets + places, offset, mask=present)
        tl.store(interval_cells + places, cell, mask=lanes_left(first, offset_count - 1, LANES))
