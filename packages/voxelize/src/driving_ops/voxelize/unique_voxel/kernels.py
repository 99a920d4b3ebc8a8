"""Triton kernels that find the runs of equal, non-negative keys among sorted ones."""

import triton.language as tl

from .._runtime.accelerator.jit import jit, lanes_left, program_tasks


@jit
def mark_starts_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    count: tl.int32,
    is_start: tl.tensor,
    keys: tl.tensor,
    LANES: tl.constexpr,
) -> None:
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        first = tl.cast(task, tl.int32) * LANES
        present = lanes_left(first, count, LANES)
        position = first + tl.arange(0, LANES)
        key = tl.load(keys + position, mask=present, other=0)
        previous = tl.load(keys + tl.where(present, tl.maximum(position - 1, 0), 0))
        starts = (key >= 0) & ((key != previous) | (position == 0))
        tl.store(is_start + position, starts.to(tl.int32), mask=present)


@jit
def list_runs_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    count: tl.int32,
    run_keys: tl.tensor,
    run_starts: tl.tensor,
    run_points: tl.tensor,
    keys: tl.tensor,
    order: tl.tensor,
    starts_before: tl.tensor,
    LANES: tl.constexpr,
) -> None:
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        first = tl.cast(task, tl.int32) * LANES
        present = lanes_left(first, count, LANES)
        position = first + tl.arange(0, LANES)
        run = tl.load(starts_before + position, mask=present, other=0)
        is_start = tl.load(starts_before + 1 + position, mask=present, other=0) != run
        tl.store(run_starts + run, position, mask=is_start)
        tl.store(run_keys + run, tl.load(keys + position, mask=present), mask=is_start)
        tl.store(run_points + run, tl.load(order + position, mask=present), mask=is_start)
