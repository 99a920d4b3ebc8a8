"""Comparing, clamping and searching indices, and the kernel behind `sorting.py`.

With CANN 8.5, the NPU orders integers one lane at a time; `minimum` and equality are vector code.
"""

import triton.language as tl

from .jit import jit, lanes_left, program_tasks


@jit
def is_less(left: tl.tensor, right: tl.tensor) -> tl.tensor:
    """`left < right`, exact for all integers."""
    if left.dtype.is_floating():  # noqa: SIM108
        less = left < right
    else:
        less = tl.minimum(left, right) != right
    return less


@jit
def is_at_least(left: tl.tensor, right: tl.tensor) -> tl.tensor:
    """`left >= right`. Prefer it to `~is_less`: the NPU misreads single lanes of a negated mask."""
    if left.dtype.is_floating():  # noqa: SIM108
        at_least = left >= right
    else:
        at_least = tl.maximum(left, right) == left
    return at_least


@jit
def clamp_index(index: tl.tensor, count: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    """The nearest index in `[0, count)`, or 0 if there is none, and whether it is `index`."""
    clamped = tl.minimum(tl.maximum(index, 0), tl.maximum(count, 1) - 1)
    return clamped, clamped == (index | tl.where(count > 0, 0, -1))


@jit
def count_below(keys: tl.tensor, low: tl.tensor, high: tl.tensor, goal: tl.tensor) -> tl.tensor:
    """How many of the sorted `keys` are below each `goal`, given that it is `low` to `high`."""
    position = goal * 0 + low
    span = high - low
    # Huawei's compiler crashes on a `while` that carries a vector, so the steps are counted first.
    steps = span * 0
    while span >> steps > 0:
        steps += 1
    for _ in range(steps):
        step = span - span // 2
        key = tl.load(keys + (step - 1) + position)
        position = tl.where(is_less(key, goal.to(key.dtype)), position + step, position)
        span -= step
    return position


@jit
def write_offsets(
    offsets: tl.tensor,
    tile: tl.tensor,
    keys: tl.tensor,
    key_count: tl.tensor,
    groups: tl.tensor,
    run_offsets: tl.tensor,
    items: tl.tensor,
    LANES: tl.constexpr,
    NPU: tl.constexpr,
) -> None:
    """One tile of the `[groups + 1]` offsets of a `SortedKeys`."""
    first = tile * LANES
    last_lane = tl.minimum(groups - first, LANES - 1)
    lanes = tl.arange(0, LANES)
    groups_here = first + tl.minimum(lanes, last_lane)
    if NPU:
        # It bisects one lane at a time. So it first finds the keys between the tile's ends, and if
        # they are few, compares each of them with the whole tile instead.
        low = count_below(keys, first * 0, key_count, first)
        high = count_below(keys, low, key_count, first + last_lane)
        compared_end = tl.where(high - low <= LANES, high, low)
        found = count_below(keys, compared_end, high, groups_here)
        for place in range(low, compared_end):
            key = tl.load(keys + place).to(tl.int32)
            found += tl.where(is_less(lanes * 0 + key, groups_here), 0, -1)
    else:
        found = count_below(keys, first * 0, key_count, groups_here)
    if run_offsets is not None:
        # The clamp keeps damaged runs inside the items.
        found = tl.minimum(tl.maximum(tl.load(run_offsets + found), 0), items)
    tl.store(offsets + first + lanes, found, mask=lanes < last_lane + 1)


@jit
def offsets_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    offsets: tl.tensor,
    keys: tl.tensor,
    narrow_order: tl.tensor,
    order: tl.tensor,
    count: tl.int32,
    groups: tl.int32,
    LANES: tl.constexpr,
    NPU: tl.constexpr,
) -> None:
    """Also copies `order`, if given, to `narrow_order`, which saves the host a call."""
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        tile = tl.cast(task, tl.int32)
        if tile <= groups // LANES:
            write_offsets(offsets, tile, keys, count, groups, None, count, LANES, NPU)
        if order is not None:
            places = tile * LANES + tl.arange(0, LANES)
            present = lanes_left(tile * LANES, count, LANES)
            tl.store(narrow_order + places, tl.load(order + places, mask=present), mask=present)
