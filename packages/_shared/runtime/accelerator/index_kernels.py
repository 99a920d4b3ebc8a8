"""Comparing, clamping and searching indices, and the kernel behind `sorting.py`.

CANN 8.5 compiles `<` on integers to a loop over the lanes, while `minimum` and `==` stay vector
code. The comparisons here are built from those two.
"""

import triton.language as tl

from .jit import jit, lanes_left, program_tasks
from .kernel_types import OptionalPointer, Pointer, Scalar, Tile


@jit
def is_less(left: Tile, right: Tile) -> Tile:
    """`left < right`, exact for all integers."""
    if left.dtype.is_floating():  # noqa: SIM108
        less = left < right
    else:
        less = tl.minimum(left, right) != right
    return less


@jit
def is_at_least(left: Tile, right: Tile) -> Tile:
    """`left >= right`. Prefer it to `~is_less`: the NPU misreads single lanes of a negated mask."""
    if left.dtype.is_floating():  # noqa: SIM108
        at_least = left >= right
    else:
        at_least = tl.maximum(left, right) == left
    return at_least


@jit
def clamp_index(index: Tile, count: Scalar) -> tuple[Tile, Tile]:
    """`index` clamped to `[0, count)`, and whether it was in that range. A count of 0 gives 0."""
    clamped = tl.minimum(tl.maximum(index, 0), tl.maximum(count, 1) - 1)
    # With a count of 0, the `|` turns every index into -1, which equals no clamped one.
    return clamped, clamped == (index | tl.where(count > 0, 0, -1))


@jit
def count_below(keys: Pointer, low: Scalar, high: Scalar, goal: Tile) -> Tile:
    """How many of the sorted `keys` are below each `goal`, by bisection.

    The answer must be known to lie between `low` and `high`. `goal` may also be a scalar.
    """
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
    offsets: Pointer,
    tile: Scalar,
    keys: Pointer,
    key_count: Scalar,
    groups: Scalar,
    run_offsets: OptionalPointer,
    items: Scalar,
    LANES: tl.constexpr,
    NPU: tl.constexpr,
) -> None:
    """Writes where each group of a `SortedKeys` begins, for the `LANES` groups of one `tile`."""
    first = tile * LANES
    last_lane = tl.minimum(groups - first, LANES - 1)
    lanes = tl.arange(0, LANES)
    groups_here = first + tl.minimum(lanes, last_lane)
    if NPU:
        # The NPU bisects one lane at a time, which is slow. If only a few keys belong to this
        # tile's groups, comparing each of those keys with all the lanes at once is faster.
        low = count_below(keys, first * 0, key_count, first)
        high = count_below(keys, low, key_count, first + last_lane)
        compared = tl.where(high - low <= LANES, high - low, 0)
        below, scaled_groups = tl.zeros_like(lanes), (groups_here - first) * LANES
        for step in range(compared):
            # The difference reaches `LANES` for groups above this key, and at most 0 for others.
            scaled_key = (tl.load(keys + low + step).to(tl.int32) - first) * LANES
            below = tl.maximum(below, tl.minimum(scaled_groups - scaled_key, step + 1))
        found = count_below(keys, low, high - compared, groups_here) + below
    else:
        found = count_below(keys, first * 0, key_count, groups_here)
    if run_offsets is not None:
        # Run offsets can come from a user's file, so they are clamped to the items that exist.
        found = tl.minimum(tl.maximum(tl.load(run_offsets + found), 0), items)
    tl.store(offsets + first + lanes, found, mask=lanes < last_lane + 1)


@jit
def offsets_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    offsets: Pointer,
    keys: Pointer,
    narrow_order: OptionalPointer,
    order: OptionalPointer,
    count: tl.int32,
    groups: tl.int32,
    LANES: tl.constexpr,
    NPU: tl.constexpr,
) -> None:
    """Finds the groups' offsets. To save the host a call, it also converts `order` to int32."""
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        tile = tl.cast(task, tl.int32)
        if tile <= groups // LANES:
            write_offsets(
                offsets, tile, keys, key_count=count, groups=groups, run_offsets=None, items=count,
                LANES=LANES, NPU=NPU,
            )  # fmt: skip
        if order is not None:
            places = tile * LANES + tl.arange(0, LANES)
            present = lanes_left(tile * LANES, count, LANES)
            tl.store(narrow_order + places, tl.load(order + places, mask=present), mask=present)
