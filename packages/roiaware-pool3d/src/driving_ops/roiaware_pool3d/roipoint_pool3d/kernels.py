"""Triton kernels that find which point each pooled row takes."""

import triton.language as tl

from .._runtime.accelerator.jit import jit, lanes_left, locate_tile, program_tasks
from .._runtime.accelerator.kernel_types import Pointer, Scalar, Tile
from ..box_kernels import place_in, read_boxes

_WORD_BITS = tl.constexpr(16)
# The slots of the result that an NPU fills at a time: one step of its vector unit.
_SLOTS = tl.constexpr(64)


@jit
def _powers_of(BASE: tl.constexpr, exponents: Tile) -> Tile:
    """In float32, for exponents below 16. An NPU would shift by a vector one lane at a time."""
    powers = tl.full(exponents.shape, 1.0, tl.float32)
    for bit in tl.static_range(4):
        powers *= tl.where((exponents & 2**bit) == 0, 1.0, BASE ** (2**bit))
    return powers


@jit
def _append_by_search(found: Pointer, first: Scalar, inside: Tile, count: Scalar) -> None:
    """Stores `first` plus the number of each of the first `count` lanes whose `inside` is 1.

    This is for the NPU, whose scattered stores would visit every lane in turn. The lanes are packed
    into words of bits. Each slot of the result then searches for its word, and for its bit in that.
    """
    WORDS: tl.constexpr = inside.shape[0] // _WORD_BITS
    words, bits = tl.arange(0, WORDS).to(tl.float32), tl.arange(0, _WORD_BITS)
    by_word = tl.reshape(inside, (WORDS, _WORD_BITS))
    is_earlier = words[:, None] < words[None, :]
    starts = tl.sum(tl.where(is_earlier, tl.sum(by_word, 1)[:, None], 0.0), 0)[:, None]
    # A word's number lies above its bits, so a maximum picks the last word. float32 holds both.
    packed = (words * 2**_WORD_BITS + tl.sum(by_word * _powers_of(2.0, bits)[None, :], 1))[:, None]
    right_shifts = _powers_of(0.5, bits)[:, None]
    for first_slot in range(0, count, _SLOTS):
        slots = first_slot + tl.arange(0, _SLOTS)
        rank = slots.to(tl.float32)
        has_begun = starts <= rank[None, :]
        word = tl.max(tl.where(has_begun, packed, 0.0), 0)
        rank -= tl.max(tl.where(has_begun, starts, 0.0), 0)
        is_set = (word[None, :] * right_shifts).to(tl.int32) & 1
        bit = tl.sum(tl.where(tl.cumsum(is_set.to(tl.float32), 0) <= rank[None, :], 1.0, 0.0), 0)
        lane = (word * (1 / 2**_WORD_BITS)).to(tl.int32) * _WORD_BITS + bit.to(tl.int32)
        tl.store(found + slots, first + lane, mask=lanes_left(first_slot, count, _SLOTS))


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
        x, y, z, half_x, half_y, size_z, cos, sin = read_boxes(
            boxes + batch * box_count * 8, box_count, box, BOXES=1
        )
        cloud, total = points + batch * point_count * 3, tl.cast(0, tl.int32)
        for point in range(0, point_count, POINTS):
            if total < samples:
                first = tl.cast(point, tl.int32)
                in_box, _x, _y, _z = place_in(
                    x, y, z, half_x, half_y, size_z, cos, sin, origin_level,
                    cloud, point_count, first, POINTS,
                )  # fmt: skip
                is_point = lanes.to(tl.float32) < (point_count - first).to(tl.float32)
                inside = tl.reshape(in_box, (POINTS,)) & is_point
                ones = tl.where(inside, 1.0, 0.0)
                count = tl.minimum(tl.sum(ones, 0).to(tl.int32), samples - total)
                free = found + (tl.cast(task, tl.int64) * samples + total)
                number = batch.to(tl.int32) * point_count + first
                if count > 0:
                    if NPU:
                        _append_by_search(free, number, ones, count)
                    else:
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
            # An NPU works out a gather's index lane by lane, where `%` is cheaper than `quotient`.
            chosen = tl.load(found + box * samples + slots % count)
        spots = picks + (box * samples + first) + tl.arange(0, LANES)
        tl.store(spots, chosen, mask=lanes_left(first, samples, LANES))
        if first == 0:
            tl.store(empty + box, 1 - tl.minimum(count, 1))
