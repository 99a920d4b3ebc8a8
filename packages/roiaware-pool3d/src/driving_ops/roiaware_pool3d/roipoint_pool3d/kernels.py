"""Triton kernels that find which point each pooled row takes."""

import triton.language as tl

from .._runtime.accelerator.jit import jit, lanes_left, locate_tile, program_tasks, quotient
from .._runtime.accelerator.kernel_types import Pointer, Scalar, Tile
from ..box_kernels import place


@jit
def _append_one_by_one(
    found: Pointer, first: Scalar, inside: Tile, count: Scalar, POINTS: tl.constexpr
) -> None:
    """Stores `first` plus the number of each of the first `count` lanes that are `inside`.

    This is for the NPU, whose prefix sums and scattered stores would visit every lane in turn.
    """
    waiting = tl.where(inside, tl.arange(0, POINTS).to(tl.float32), 1.0 * POINTS)
    previous = -1.0
    for slot in range(count):
        previous = tl.min(tl.where(waiting > previous, waiting, 1.0 * POINTS), 0)
        tl.store(found + slot, first + previous.to(tl.int32))


@jit
def search_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    found: Pointer,
    counts: Pointer,
    points: Pointer,
    boxes: Pointer,
    point_count: tl.int32,
    box_count: tl.int32,
    origin_level: tl.float32,
    samples: tl.int32,
    POINTS: tl.constexpr,
    NPU: tl.constexpr,
) -> None:
    """Fills the start of each box's row of `found` with its first points, and counts them."""
    lanes = tl.arange(0, POINTS)
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        batch, _, box = locate_tile(task, 1, box_count, 1, 1)
        total = tl.cast(0, tl.int32)
        for point in range(0, point_count, POINTS):
            if total < samples:
                first = tl.cast(point, tl.int32)
                in_box, _x, _y, _z = place(
                    points=points + batch * point_count * 3,
                    point_count=point_count,
                    first_point=first,
                    boxes=boxes + batch * box_count * 8,
                    box_count=box_count,
                    first_box=box,
                    origin_level=origin_level,
                    POINTS=POINTS,
                    BOXES=1,
                )
                is_point = lanes.to(tl.float32) < (point_count - first).to(tl.float32)
                inside = tl.reshape(in_box, (POINTS,)) & is_point
                count = tl.sum(tl.where(inside, 1.0, 0.0), 0).to(tl.int32)
                count = tl.minimum(count, samples - total)
                free = found + (tl.cast(task, tl.int64) * samples + total)
                number = batch.to(tl.int32) * point_count + first
                if NPU:
                    _append_one_by_one(free, number, inside, count, POINTS)
                elif count > 0:
                    slots = tl.cumsum(inside.to(tl.int32), 0) - 1
                    tl.store(free + slots, number + lanes, mask=inside & (slots < count))
                total += count
        tl.store(counts + task, total)


@jit
def repeat_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    picks: Pointer,
    empty: Pointer,
    found: Pointer,
    counts: Pointer,
    samples: tl.int32,
    tiles_per_box: tl.int32,
    LANES: tl.constexpr,
) -> None:
    """Repeats each box's points in turn."""
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        box, first, _ = locate_tile(task, tiles_per_box, 1, LANES, 1)
        count, chosen = tl.load(counts + box), tl.full((LANES,), -1, tl.int32)
        if count > 0:
            slots = first.to(tl.int32) + tl.arange(0, LANES)
            chosen = tl.load(found + box * samples + (slots - quotient(slots, count) * count))
        spots = picks + (box * samples + first) + tl.arange(0, LANES)
        tl.store(spots, chosen, mask=lanes_left(first, samples, LANES))
        if first == 0:
            tl.store(empty + box, 1 - tl.minimum(count, 1))
