"""Triton kernels that find the runs of equal, non-negative keys among sorted ones."""

import triton.language as tl

from .._runtime.accelerator.index_kernels import is_at_least
from .._runtime.accelerator.jit import jit, lanes_left, load_padded, program_tasks
from .._runtime.accelerator.kernel_types import Pointer, Scalar, Tile


@jit
def read_sorted(
    keys: Pointer, first: Scalar, count: Scalar, LANES: tl.constexpr
) -> tuple[Tile, Tile]:
    """The keys from `first` on, and which of them start a run."""
    position = first + tl.arange(0, LANES)
    key = load_padded(keys + position, lanes_left(first, count, LANES), other=-1)
    previous = tl.load(keys + tl.minimum(tl.maximum(position - 1, 0), count - 1))
    return key, is_at_least(key, 0) & ((key != previous) | (position == 0))


@jit
def mark_starts_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    count: tl.int32,
    steps: Pointer,
    keys: Pointer,
    LANES: tl.constexpr,
) -> None:
    """Writes steps whose running sum numbers the runs from 0, and is -1 before the first.

    A step is 1 where a run starts and 0 elsewhere, except that the very first is lower by 1.
    """
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        first = tl.cast(task, tl.int32) * LANES
        position, present = first + tl.arange(0, LANES), lanes_left(first, count, LANES)
        _, is_start = read_sorted(keys, first, count, LANES)
        # A `where` on the position would crash the compiler for the 950.
        step = tl.where(is_start, 0, -1) + tl.minimum(position, 1)
        tl.store(steps + position, step, mask=present)


@jit
def list_runs_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    count: tl.int32,
    run_keys: Pointer,
    run_starts: Pointer,
    run_points: Pointer,
    keys: Pointer,
    order: Pointer,
    runs: Pointer,
    LANES: tl.constexpr,
) -> None:
    """Writes each run's key, its start among the sorted keys, and its first point."""
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        first = tl.cast(task, tl.int32) * LANES
        present = lanes_left(first, count, LANES)
        position = first + tl.arange(0, LANES)
        run, is_start = read_sorted(runs, first, count, LANES)
        tl.store(run_starts + run, position, mask=is_start)
        tl.store(run_keys + run, load_padded(keys + position, present, other=0), mask=is_start)
        tl.store(run_points + run, tl.load(order + position, mask=present), mask=is_start)
