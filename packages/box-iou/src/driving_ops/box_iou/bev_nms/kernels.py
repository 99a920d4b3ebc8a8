"""Triton kernels for one block of boxes, which are in order of score.

`planes` holds all boxes, with the digits of their groups as its last planes, and `kept_planes`
copies of those kept so far. `totals[b]` is how many were kept before block b.

A row of `table` has a 1 for each box of the block that it settles. The first rows stand for shares
of the boxes kept earlier. Then comes a row for each box of the block, which counts if it is kept.
"""

import triton.language as tl

from .._runtime.accelerator.jit import jit, lanes_left, locate_tile, program_tasks
from .._runtime.accelerator.row_kernels import tile_pointers
from ..overlap_kernels import greater, measure, read_plane


@jit
def _removals(
    first_better: tl.tensor,
    better_left: tl.tensor,
    first_worse: tl.tensor,
    worse_left: tl.tensor,
    stride: tl.tensor,
    columns: tl.tensor,
    plane_count: tl.tensor,
    threshold: tl.tensor,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> tl.tensor:
    """1 where the row's box would remove the column's, and 0 elsewhere."""
    iou = measure(
        first_better, better_left, first_worse, worse_left, stride, columns,
        columns * 0, 1.0, 1.0, 0.0, 0.0, ROWS, COLUMNS, False,
    )  # fmt: skip
    removes = tl.where(iou > threshold, 1.0, 0.0)
    for digit in range(columns + 2, plane_count):
        better = read_plane(first_better, stride, digit, better_left, ROWS)
        worse = read_plane(first_worse, stride, digit, worse_left, COLUMNS)
        removes = tl.where(better[:, None] == worse[None, :], removes, 0.0)
    return removes


@jit
def earlier_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    table: tl.tensor,
    kept_planes: tl.tensor,
    planes: tl.tensor,
    threshold: tl.tensor,
    totals: tl.tensor,
    block: tl.int32,
    first: tl.int32,
    count: tl.int32,
    shares: tl.int32,
    stride: tl.int32,
    columns: tl.int32,
    plane_count: tl.int32,
    most_kept: tl.int32,
    column_tiles: tl.int32,
    BLOCK: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """Fills the shares' rows."""
    limit, total = tl.load(threshold), tl.load(totals + block)
    total = tl.where(total < most_kept, total, 0)
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        _, share, column = locate_tile(task, shares, column_tiles, 1, COLUMNS)
        removed = tl.zeros((COLUMNS,), tl.float32)
        for row in range(share.to(tl.int32) * ROWS, total, shares * ROWS):
            removes = _removals(
                kept_planes + row, total - row, planes + (first + column), count - column,
                stride, columns, plane_count, limit, ROWS, COLUMNS,
            )  # fmt: skip
            removed = greater(removed, tl.max(removes, 0))
        spots = table + (share * BLOCK + column) + tl.arange(0, COLUMNS)
        tl.store(spots, removed, mask=lanes_left(column, count, COLUMNS))


@jit
def within_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    table: tl.tensor,
    row_tiles: tl.int32,
    planes: tl.tensor,
    threshold: tl.tensor,
    totals: tl.tensor,
    block: tl.int32,
    first: tl.int32,
    count: tl.int32,
    shares: tl.int32,
    stride: tl.int32,
    columns: tl.int32,
    plane_count: tl.int32,
    most_kept: tl.int32,
    column_tiles: tl.int32,
    BLOCK: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """Fills the boxes' rows. Keeping a box also settles it and all before it."""
    limit, has_room = tl.load(threshold), tl.load(totals + block) < most_kept
    # The NPU compares floats on its vector unit, but not integers.
    ahead = (
        tl.arange(0, COLUMNS).to(tl.float32)[None, :] - tl.arange(0, ROWS).to(tl.float32)[:, None]
    )
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        _, row, column = locate_tile(task, row_tiles, column_tiles, ROWS, COLUMNS)
        settled = tl.where(ahead <= (row - column).to(tl.float32), 1.0, 0.0)
        if has_room & (column + COLUMNS > row):
            removes = _removals(
                planes + (first + row), count - row, planes + (first + column), count - column,
                stride, columns, plane_count, limit, ROWS, COLUMNS,
            )  # fmt: skip
            settled = greater(settled, removes)
        start = table + ((shares + row) * BLOCK + column)
        spots, mask = tile_pointers(start, BLOCK, count - row, count - column, ROWS, COLUMNS)
        tl.store(spots, settled, mask=mask)


@jit
def _after_row(
    waiting: tl.tensor, table: tl.tensor, row: tl.tensor, count: tl.tensor, BLOCK: tl.constexpr
) -> tl.tensor:
    spots = table + row * BLOCK + tl.arange(0, BLOCK)
    settled = tl.load(spots, mask=lanes_left(0, count, BLOCK), other=0.0)
    return greater(waiting, settled.to(tl.float32) * BLOCK)


@jit
def greedy_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    kept: tl.tensor,
    kept_planes: tl.tensor,
    table: tl.tensor,
    totals: tl.tensor,
    planes: tl.tensor,
    block: tl.int32,
    first: tl.int32,
    count: tl.int32,
    shares: tl.int32,
    stride: tl.int32,
    plane_count: tl.int32,
    most_kept: tl.int32,
    BLOCK: tl.constexpr,
    PLANES: tl.constexpr,
) -> None:
    """One program keeps the first box that waits and applies its row, until none is left."""
    total = tl.load(totals + block)
    # A box's number while it waits, and BLOCK once it is settled.
    waiting = tl.arange(0, BLOCK).to(tl.float32)
    for share in range(shares):
        waiting = _after_row(waiting, table, share, count, BLOCK)
    best = tl.min(waiting, 0).to(tl.int32)
    fields, is_field = (
        tl.arange(0, PLANES).to(tl.int64) * stride,
        lanes_left(0, plane_count, PLANES),
    )
    for _ in range(tl.minimum(count, most_kept - total)):
        if best < count:
            tl.store(kept + total, first + best)
            box = tl.load(planes + (first + best) + fields, mask=is_field, other=0.0)
            tl.store(kept_planes + total + fields, box, mask=is_field)
            total += 1
            waiting = _after_row(waiting, table, shares + best, count, BLOCK)
            best = tl.min(waiting, 0).to(tl.int32)
    tl.store(totals + block + 1, total)
