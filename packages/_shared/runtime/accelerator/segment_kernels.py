"""The kernel behind `segments.py`.

A program reduces a tile of consecutive segments on chip and writes it once. The NPU (`BY_ROW`)
streams a segment's rows one at a time, each a contiguous copy. CUDA reads a tile of rows at a
time: one from each segment when they are short and even, otherwise many from one segment.
"""

import triton.language as tl

from .jit import aligned, divide, jit, lanes_left, program_tasks, widen
from .row_kernels import read_weighted_rows, tile_pointers


@jit
def _share_start(
    offsets: tl.tensor,
    segments: tl.tensor,
    search_steps: tl.tensor,
    share: tl.tensor,
    shares: tl.tensor,
) -> tl.tensor:
    """Bisects for the first segment that has `share / shares` of all work before it."""
    skipped = tl.load(offsets).to(tl.int64)
    work = tl.load(offsets + segments) - skipped + segments
    goal = skipped + (work + shares - 1) // shares * share
    low = segments * 0
    high = segments
    for _ in range(search_steps):
        middle = low + (high - low) // 2
        is_early = (tl.load(offsets + middle).to(tl.int64) + middle < goal) & (middle < high)
        low = tl.where(is_early, middle + 1, low)
        high = tl.where(is_early, high, middle)
    return low


@jit
def _reduce_lanes(
    total: tl.tensor,
    start: tl.tensor,
    length: tl.tensor,
    longest: tl.tensor,
    owner: tl.tensor,
    rows: tl.tensor,
    index: tl.tensor,
    weights: tl.tensor,
    weight_index: tl.tensor,
    winners: tl.tensor,
    fill: tl.tensor,
    row_count: tl.tensor,
    weight_count: tl.tensor,
    channels: tl.tensor,
    first_channel: tl.tensor,
    CHANNELS: tl.constexpr,
    STRIDE: tl.constexpr,
    MAX: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor]:
    """Folds every `STRIDE`th item from `start` into the zeros `total`, for one lane or many."""
    chosen = tl.full(total.shape, -1, tl.int32)
    for step in range(0, longest, STRIDE):
        live = length > step
        item = tl.where(live, start + step, 0)
        row = tl.load(index + item)
        found = live & (row >= 0) & (row < row_count)
        weight_row = row
        if weights is not None:
            weight_row = tl.load(weight_index + item)
            found = found & (weight_row >= 0) & (weight_row < weight_count)
        values = read_weighted_rows(
            rows, row, found, weights, weight_row, winners, owner, tl.where(live, fill, 0.0),
            channels, first_channel, CHANNELS,
        ).to(total.dtype)  # fmt: skip
        if MAX:
            is_first_nan = (values != values) & (total == total)
            wins = tl.expand_dims(live, -1) & ((chosen == -1) | (values > total) | is_first_nan)
            total = tl.where(wins, values, total)
            # A row that does not exist wins as NaN, under a number that no row has.
            chosen = tl.where(wins, tl.expand_dims(tl.where(found, row, -2), -1), chosen)
        else:
            total += values
    return total, chosen


@jit
def _best_lane(best: tl.tensor, chosen: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    """The maximum over lanes, and the lowest row that reaches it."""
    used = chosen != -1
    is_nan = best != best
    any_nan = tl.max(is_nan.to(tl.int32), 0) > 0
    top = tl.max(tl.where(used & (best == best), best, float("-inf")), 0)
    reaches = used & tl.where(any_nan[None, :], is_nan, best == top[None, :])
    return tl.where(any_nan, float("nan"), top), tl.min(tl.where(reaches, chosen, 2**31 - 1), 0)


@jit
def reduce_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    result: tl.tensor,
    result_winners: tl.tensor,
    rows: tl.tensor,
    index: tl.tensor,
    offsets: tl.tensor,
    starts: tl.tensor,
    weights: tl.tensor,
    weight_index: tl.tensor,
    winners: tl.tensor,
    fill: tl.float32,
    cap: tl.int32,
    mean: tl.int32,
    row_count: tl.int32,
    weight_count: tl.int64,
    channels: tl.int32,
    segments: tl.int32,
    search_steps: tl.int32,
    cells: tl.int32,
    shares: tl.int32,
    channel_tiles: tl.int32,
    SEGMENTS: tl.constexpr,
    CHANNELS: tl.constexpr,
    ALIGNMENT: tl.constexpr,
    CHANNELS_FIRST: tl.constexpr,
    BY_ROW: tl.constexpr,
) -> None:
    channels = aligned(channels, ALIGNMENT)
    lanes = tl.arange(0, SEGMENTS)
    zeros = widen(tl.full((SEGMENTS, CHANNELS), 0, result.dtype.element_ty))
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        share = tl.cast(task, tl.int32) // channel_tiles
        first_channel = (tl.cast(task, tl.int32) % channel_tiles).to(tl.int64) * CHANNELS
        first = _share_start(offsets, segments, search_steps, share, shares)
        end = _share_start(offsets, segments, search_steps, share + 1, shares)
        while first < end:
            # A tile stops at the end of a batch entry, so that it is one block of the result.
            cell = first % cells
            count = tl.minimum(tl.minimum(end - first, cells - cell), SEGMENTS)
            present = lanes_left(0, count, SEGMENTS)
            lengths = tl.load(offsets + first + 1 + lanes, mask=present, other=0)
            lengths -= tl.load(offsets + first + lanes, mask=present, other=0)
            lengths = tl.minimum(lengths.to(tl.int32), cap)
            longest = tl.max(lengths, 0)
            tile = zeros
            tile_winners = tl.full((SEGMENTS, CHANNELS), -1, tl.int32)
            one_by_one = tl.where(longest > 0, count, 0)

            if not BY_ROW:  # noqa: SIM102
                if longest <= tl.sum((lengths + (SEGMENTS - 1)) // SEGMENTS, 0):
                    tile, tile_winners = _reduce_lanes(
                        zeros, tl.load(starts + first + lanes, mask=present, other=0), lengths,
                        longest, first + lanes, rows, index, weights, weight_index, winners, fill,
                        row_count, weight_count, channels, first_channel,
                        CHANNELS, 1, result_winners is not None,
                    )  # fmt: skip
                    one_by_one = count * 0

            for lane in range(one_by_one):
                segment = first + lane
                length = tl.load(offsets + segment + 1) - tl.load(offsets + segment)
                length = tl.minimum(length.to(tl.int32), cap)
                if length > 0:
                    spread = 0 if BY_ROW else lanes
                    totals, chosen = _reduce_lanes(
                        tl.full((CHANNELS,), 0, zeros.dtype) if BY_ROW else zeros,
                        tl.load(starts + segment) + spread, length - spread,
                        length, segment, rows, index, weights, weight_index, winners, fill,
                        row_count, weight_count, channels, first_channel,
                        CHANNELS, 1 if BY_ROW else SEGMENTS, result_winners is not None,
                    )  # fmt: skip
                    if BY_ROW:
                        total, winner = totals, chosen
                    elif result_winners is None:
                        total = tl.sum(totals, 0)
                    else:
                        total, winner = _best_lane(totals, chosen)
                    is_lane = lanes[:, None] == lane
                    tile = tl.where(is_lane, total[None, :], tile)
                    if result_winners is not None:
                        tile_winners = tl.where(is_lane, winner[None, :], tile_winners)

            if mean != 0:
                tile = divide(tile, tl.maximum(lengths, 1)[:, None])
            width = channels - first_channel
            if CHANNELS_FIRST:
                place = (first - cell).to(tl.int64) * channels + first_channel * cells + cell
                spots, mask = tile_pointers(result + place, cells, width, count, CHANNELS, SEGMENTS)
                tl.store(spots, tl.trans(tile, 1, 0), mask=mask)
            else:
                place = first.to(tl.int64) * channels + first_channel
                spots, mask = tile_pointers(place, channels, count, width, SEGMENTS, CHANNELS)
                tl.store(result + spots, tile, mask=mask)
                if result_winners is not None:
                    tl.store(result_winners + spots, tile_winners, mask=mask)
            first += count
