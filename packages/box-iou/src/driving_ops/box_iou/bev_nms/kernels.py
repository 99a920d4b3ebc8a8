"""Triton kernels for one block of boxes, which are in order of score.

`planes` holds all boxes, with the digits of their groups as its last planes, and `kept_planes`
copies of those kept so far. `totals[b]` is how many are kept after block b.

A box is settled once it is kept or removed. `table` has a column for each box of the block, and a
row marks with 1 the boxes that it settles. The boxes kept by earlier blocks are dealt into
`shares`, which have the first rows. Then each box of the block has a row, which applies only if
that box is kept.
"""

import triton.language as tl

from .._runtime.accelerator.jit import jit, lanes_left, locate_tile, program_tasks
from .._runtime.accelerator.kernel_types import OptionalPointer, Pointer, Scalar, Tile
from .._runtime.accelerator.row_kernels import tile_pointers
from ..overlap_kernels import greater, measure, read_plane

_ROUND_STEPS = tl.constexpr(32)


@jit
def _kept_before(totals: Pointer, block: Scalar) -> Scalar:
    total = tl.cast(0, tl.int32)
    if block > 0:
        total = tl.load(totals + (block - 1))
    return total


@jit
def _removals(
    first_better: Pointer,
    better_left: Scalar,
    first_worse: Pointer,
    worse_left: Scalar,
    stride: Scalar,
    box_numbers: Scalar,
    plane_count: Scalar,
    threshold: Scalar,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> Tile:
    """1 where the row's box would remove the column's, and 0 elsewhere."""
    iou = measure(
        first_a=first_better,
        a_left=better_left,
        first_b=first_worse,
        b_left=worse_left,
        stride=stride,
        box_numbers=box_numbers,
        uses_height=tl.cast(0, tl.int32),
        of_a=1.0,
        of_b=1.0,
        constant=0.0,
        origin_level=0.0,
        A_LANES=ROWS,
        B_LANES=COLUMNS,
        ALIGNED=False,
    )
    removes = tl.where(iou > threshold, 1.0, 0.0)
    # The digits of the groups follow the cosine, the sine and the box's numbers.
    for digit in range(box_numbers + 2, plane_count):
        better = read_plane(first_better, stride, digit, better_left, ROWS)
        worse = read_plane(first_worse, stride, digit, worse_left, COLUMNS)
        removes = tl.where(better[:, None] == worse[None, :], removes, 0.0)
    return removes


@jit
def earlier_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    table: Pointer,
    kept_planes: Pointer,
    planes: Pointer,
    threshold: tl.float32,
    wide_threshold: OptionalPointer,
    totals: Pointer,
    block: tl.int32,
    first: tl.int32,
    count: tl.int32,
    shares: tl.int32,
    stride: tl.int32,
    box_numbers: tl.int32,
    plane_count: tl.int32,
    most_kept: tl.int32,
    column_tiles: tl.int32,
    BLOCK: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """Marks in each share's row the boxes that the share's kept boxes remove."""
    if wide_threshold is not None:
        threshold = tl.load(wide_threshold)
    total = _kept_before(totals, block)
    total = tl.where(total < most_kept, total, 0)  # a full result needs no more comparisons
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        _, share, column = locate_tile(task, shares, column_tiles, 1, COLUMNS)
        removed = tl.zeros((COLUMNS,), tl.float32)
        for row in range(share.to(tl.int32) * ROWS, total, shares * ROWS):
            removes = _removals(
                first_better=kept_planes + row,
                better_left=total - row,
                first_worse=planes + (first + column),
                worse_left=count - column,
                stride=stride,
                box_numbers=box_numbers,
                plane_count=plane_count,
                threshold=threshold,
                ROWS=ROWS,
                COLUMNS=COLUMNS,
            )
            removed = greater(removed, tl.max(removes, 0))
        spots = table + (share * BLOCK + column) + tl.arange(0, COLUMNS)
        tl.store(spots, removed, mask=lanes_left(column, count, COLUMNS))


@jit
def within_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    table: Pointer,
    row_tiles: tl.int32,
    planes: Pointer,
    threshold: tl.float32,
    wide_threshold: OptionalPointer,
    totals: Pointer,
    block: tl.int32,
    first: tl.int32,
    count: tl.int32,
    shares: tl.int32,
    stride: tl.int32,
    box_numbers: tl.int32,
    plane_count: tl.int32,
    most_kept: tl.int32,
    column_tiles: tl.int32,
    BLOCK: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """Marks in each box's row the later boxes that it would remove, itself, and all before it."""
    if wide_threshold is not None:
        threshold = tl.load(wide_threshold)
    has_room = _kept_before(totals, block) < most_kept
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
                first_better=planes + (first + row),
                better_left=count - row,
                first_worse=planes + (first + column),
                worse_left=count - column,
                stride=stride,
                box_numbers=box_numbers,
                plane_count=plane_count,
                threshold=threshold,
                ROWS=ROWS,
                COLUMNS=COLUMNS,
            )
            settled = greater(settled, removes)
        start = table + ((shares + row) * BLOCK + column)
        spots, mask = tile_pointers(start, BLOCK, count - row, count - column, ROWS, COLUMNS)
        tl.store(spots, settled, mask=mask)


@jit
def _after_row(
    waiting: Tile, table: Pointer, row: Scalar, count: Scalar, BLOCK: tl.constexpr
) -> Tile:
    """`waiting`, with the boxes that a row of the table marks now settled."""
    spots = table + row * BLOCK + tl.arange(0, BLOCK)
    settled = tl.load(spots, mask=lanes_left(0, count, BLOCK), other=0.0)
    return greater(waiting, settled.to(tl.float32) * BLOCK)


@jit
def greedy_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    kept: Pointer,
    kept_planes: Pointer,
    table: Pointer,
    totals: Pointer,
    planes: Pointer,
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
    """One program keeps the best unsettled box and applies its row, until all are settled."""
    total = _kept_before(totals, block)
    # A box's number while it waits, and BLOCK once it is settled.
    waiting = tl.arange(0, BLOCK).to(tl.float32)
    for share in range(shares):
        waiting = _after_row(waiting, table, share, count, BLOCK)
    best = tl.min(waiting, 0).to(tl.int32)
    fields = tl.arange(0, PLANES).to(tl.int64) * stride
    is_field = lanes_left(0, plane_count, PLANES)
    # An NPU has no `while` that carries a vector, and copies the vector even in an idle step. So
    # the steps come in rounds, and one test skips a round.
    for _round in range(0, tl.minimum(count, most_kept - total), _ROUND_STEPS):
        if best < count:
            for _step in range(_ROUND_STEPS):
                if (best < count) & (total < most_kept):
                    tl.store(kept + total, first + best)
                    box = tl.load(planes + (first + best) + fields, mask=is_field, other=0.0)
                    tl.store(kept_planes + total + fields, box, mask=is_field)
                    total += 1
                    waiting = _after_row(waiting, table, shares + best, count, BLOCK)
                    best = tl.min(waiting, 0).to(tl.int32)
    tl.store(totals + block, total)
