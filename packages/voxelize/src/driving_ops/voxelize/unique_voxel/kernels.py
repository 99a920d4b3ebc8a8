"""Triton kernels that find the runs of equal, non-negative keys among sorted ones."""

import triton.language as tl

from .._runtime.accelerator.index_kernels import is_at_least
from .._runtime.accelerator.jit import jit, lanes_left, program_tasks
from .._runtime.accelerator.kernel_types import Pointer, Scalar, Tile
from .._runtime.accelerator.table_kernels import open_table, read_column


@jit
def read_sorted(
    keys: Pointer, first: Scalar, count: Scalar, LANES: tl.constexpr
) -> tuple[Tile, Tile]:
    """The keys from `first` on, and which of them start a run."""
    position = first + tl.arange(0, LANES)
    key = tl.load(keys + position, mask=lanes_left(first, count, LANES), other=-1)
    previous = tl.load(keys + tl.minimum(tl.maximum(position - 1, 0), count - 1))
    return key, is_at_least(key, 0) & ((key != previous) | (position == 0))


@jit
def _read_words(
    keys: Pointer,
    first: Scalar,
    count: Scalar,
    LANES: tl.constexpr,
    WORDS: tl.constexpr,
) -> tuple[Tile, Tile]:
    """The low and the high word of the keys from `first` on. With one word, it is both."""
    if WORDS == 2:
        words = open_table(keys + first.to(tl.int64) * 2, 2, count - first, 2, LANES, NPU=True)
        low, high = read_column(words, 0, NPU=True), read_column(words, 1, NPU=True)
    else:
        low = tl.load(keys + first + tl.arange(0, LANES), mask=lanes_left(first, count, LANES))
        high = low
    return low, high


@jit
def mark_starts_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    count: tl.int32,
    steps: Pointer,
    keys: Pointer,
    LANES: tl.constexpr,
    WORDS: tl.constexpr,
) -> None:
    """Writes steps whose running sum numbers the runs from 0, and is -1 before the first.

    A step is 1 where a run starts and 0 elsewhere, except that the very first is lower by 1. The
    NPU has no int64 vectors, and reads such a key as two `WORDS`.
    """
    if tl.program_id(0) == 0:
        tl.store(steps, tl.where(tl.load(keys + (WORDS - 1)) < 0, -1, 0))
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        first = tl.cast(task, tl.int32) * LANES
        if first + 1 < count:
            previous_low, previous_high = _read_words(keys, first, count, LANES, WORDS)
            low, high = _read_words(keys, first + 1, count, LANES, WORDS)
            step = tl.where(is_at_least(high, 0), 1, 0)
            step = tl.where((low == previous_low) & (high == previous_high), 0, step)
            present = lanes_left(first + 1, count, LANES)
            tl.store(steps + (first + 1) + tl.arange(0, LANES), step, mask=present)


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
    """Writes each run's key, its start among the sorted keys, and its first point. For CUDA."""
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        first = tl.cast(task, tl.int32) * LANES
        present = lanes_left(first, count, LANES)
        position = first + tl.arange(0, LANES)
        run, is_start = read_sorted(runs, first, count, LANES)
        tl.store(run_starts + run, position, mask=is_start)
        tl.store(run_keys + run, tl.load(keys + position, mask=present), mask=is_start)
        tl.store(run_points + run, tl.load(order + position, mask=present), mask=is_start)
