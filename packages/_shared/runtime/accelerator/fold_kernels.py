"""Device functions that reduce segments of gathered rows on chip, to a sum or a maximum.

They keep a `[lanes, CHANNELS]` tile of totals and fold a tile of rows into it at each step. For a
maximum (`MAX`), `chosen` has the row that each total came from, or -1.
"""

import triton.language as tl

from .index_kernels import clamp_index, is_less
from .jit import jit, lanes_left, widen
from .row_kernels import gather_won_tile, put_row, tile_pointers


@jit
def _ceil_div(count: tl.tensor, size: tl.constexpr) -> tl.tensor:
    """Of a scalar, and right up to the largest int32."""
    return count // size + tl.minimum(count % size, 1)


@jit
def _fold(
    total: tl.tensor,
    chosen: tl.tensor,
    values: tl.tensor,
    sources: tl.tensor,
    MAX: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor]:
    """Where `sources`, the rows that `values` came from, is -1, `values` is zero and is no item."""
    if MAX:
        is_first_nan = (values != values) & (total == total)
        wins = (sources != -1) & ((chosen == -1) | (values > total) | is_first_nan)
        total = tl.where(wins, values, total)
        chosen = tl.where(wins, sources, chosen)
    else:
        total += values
    return total, chosen


@jit
def _join_lanes(
    totals: tl.tensor, chosen: tl.tensor, MAX: tl.constexpr
) -> tuple[tl.tensor, tl.tensor]:
    """The sum over lanes, or their maximum and the lowest row that reaches it."""
    if MAX:
        used = chosen != -1
        is_nan = totals != totals
        nans = tl.sum(tl.where(is_nan, 1.0, 0.0), 0)
        top = tl.max(tl.where(used & (totals == totals), totals, float("-inf")), 0)
        total = tl.where(nans > 0.0, float("nan"), top)
        reaches = used & (is_nan | (totals == total[None, :]))
        winner = tl.min(tl.where(reaches, chosen, 2**31 - 1), 0)
    else:
        total = tl.sum(totals, 0)
        winner = tl.full(total.shape, -1, tl.int32)
    return total, winner


@jit
def _read_items(
    item: tl.tensor,
    item_mask: tl.tensor,
    live: tl.tensor,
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
    channel: tl.tensor,
    CHANNELS: tl.constexpr,
    NPU: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor]:
    """The weighted rows of the `live` items, and their numbers, as `_fold` takes them."""
    row, found = clamp_index(tl.load(index + item, mask=item_mask), row_count)
    found &= live
    weight = 1.0
    if weights is not None:
        place, has_weight = clamp_index(tl.load(weight_index + item, mask=item_mask), weight_count)
        found &= has_weight
        weight = widen(tl.load(weights + place))
    values = gather_won_tile(rows, row, found, winners, owner, channels, channel, CHANNELS, NPU)
    values *= tl.where(found, weight, tl.where(live, fill, 0.0))[:, None]
    # A row that does not exist wins a maximum as NaN, under a number that no row has.
    return values, tl.where(found, row.to(tl.int32), tl.where(live, -2, -1))[:, None]


@jit
def reduce_run(
    zeros: tl.tensor,
    start: tl.tensor,
    end: tl.tensor,
    first_chunk: tl.tensor,
    end_chunk: tl.tensor,
    chunk_totals: tl.tensor,
    chunk_winners: tl.tensor,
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
    channel: tl.tensor,
    CHUNK: tl.constexpr,
    MAX: tl.constexpr,
    NPU: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor]:
    """One row of totals for the items `start` to `end`, in steps of the shape of `zeros`.

    The chunks `first_chunk` to `end_chunk`, if any, stand in for their items.
    """
    ROWS: tl.constexpr = zeros.shape[0]
    CHANNELS: tl.constexpr = zeros.shape[1]
    lanes = tl.arange(0, ROWS)
    totals, chosen = zeros, tl.full(zeros.shape, -1, tl.int32)
    # One loop takes the items on both sides: the NPU pads each element that nested loops carry.
    has_chunks = first_chunk < end_chunk
    head_end = tl.where(has_chunks, first_chunk * CHUNK, end)
    tail_start = tl.where(has_chunks, end_chunk * CHUNK, end)
    head_steps = _ceil_div(head_end - start, ROWS)
    for step in range(head_steps + _ceil_div(end - tail_start, ROWS)):
        in_head = step < head_steps
        first = tl.where(in_head, start, tail_start - head_steps * ROWS) + step * ROWS
        left = tl.minimum(tl.where(in_head, head_end, end) - first, ROWS)
        values, sources = _read_items(
            first + lanes, lanes < left, is_less(lanes, left), owner,
            rows, index, weights, weight_index, winners, fill, row_count, weight_count,
            channels, channel, CHANNELS, NPU,
        )  # fmt: skip
        totals, chosen = _fold(totals, chosen, values.to(zeros.dtype), sources, MAX)
    if chunk_totals is not None:
        for chunk in range(first_chunk, end_chunk, ROWS):
            place = tl.cast(chunk, tl.int64) * channels + channel
            spots, mask = tile_pointers(
                place, channels, end_chunk - chunk, channels - channel, ROWS, CHANNELS
            )
            partial = tl.load(chunk_totals + spots, mask=mask, other=0.0)
            won = chosen
            if MAX:
                won = tl.load(chunk_winners + spots, mask=mask, other=-1)
                # Items after the chunks were folded before them, and must give up a tie.
                is_tie = (partial == totals) | ((partial != partial) & (totals != totals))
                chosen = tl.where(is_tie & (won != -1), tl.minimum(chosen, won), chosen)
            totals, chosen = _fold(totals, chosen, partial, won, MAX)
    total, winner = _join_lanes(totals, chosen, MAX)
    return total, winner


@jit
def reduce_chunk(
    chunk: tl.tensor,
    is_needed: tl.tensor,
    chunk_totals: tl.tensor,
    chunk_winners: tl.tensor,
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
    channel: tl.tensor,
    ROWS: tl.constexpr,
    CHANNELS: tl.constexpr,
    CHUNK: tl.constexpr,
    NPU: tl.constexpr,
) -> None:
    """Writes the totals of the `CHUNK` items from `chunk * CHUNK`, or zeros if not `is_needed`."""
    start = chunk * CHUNK
    total, winner = reduce_run(
        tl.full((ROWS, CHANNELS), 0, chunk_totals.dtype.element_ty),
        start, tl.where(is_needed, start + CHUNK, start), chunk, chunk, None, None, owner,
        rows, index, weights, weight_index, winners, fill, row_count, weight_count,
        channels, channel, CHUNK, chunk_winners is not None, NPU,
    )  # fmt: skip
    spots = chunk.to(tl.int64) * channels + channel + tl.arange(0, CHANNELS)
    in_row = lanes_left(channel, channels, CHANNELS)
    tl.store(chunk_totals + spots, total, mask=in_row)
    if chunk_winners is not None:
        tl.store(chunk_winners + spots, winner, mask=in_row)


@jit
def _whole_chunks(
    start: tl.tensor, end: tl.tensor, chunk_ready: tl.tensor, CHUNK: tl.constexpr
) -> tuple[tl.tensor, tl.tensor]:
    """The chunks within the items `start` to `end`; none if `chunk_ready` has a 0 among them."""
    first_chunk, end_chunk = _ceil_div(start, CHUNK), end // CHUNK
    if chunk_ready is not None:
        ready = start * 0 + 1
        for chunk in range(first_chunk, end_chunk, CHUNK):
            present = lanes_left(chunk, end_chunk, CHUNK)
            flags = tl.load(chunk_ready + chunk + tl.arange(0, CHUNK), mask=present, other=1)
            ready &= tl.min(flags, 0)
        end_chunk *= ready
    return first_chunk, end_chunk


@jit
def reduce_segments(
    zeros: tl.tensor,
    first: tl.tensor,
    count: tl.tensor,
    starts: tl.tensor,
    lengths: tl.tensor,
    cap: tl.tensor,
    chunk_totals: tl.tensor,
    chunk_winners: tl.tensor,
    chunk_ready: tl.tensor,
    rows: tl.tensor,
    index: tl.tensor,
    weights: tl.tensor,
    weight_index: tl.tensor,
    winners: tl.tensor,
    fill: tl.tensor,
    row_count: tl.tensor,
    weight_count: tl.tensor,
    channels: tl.tensor,
    channel: tl.tensor,
    ROWS: tl.constexpr,
    CHUNK: tl.constexpr,
    MAX: tl.constexpr,
    NPU: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """Totals and winners, shaped as `zeros`, and lengths of the `count` segments from `first`.

    Short and even segments advance together, a row from each at a step. Others take turns, `ROWS`
    rows at a step. Without `lengths`, a segment ends where the next starts.
    """
    SEGMENTS: tl.constexpr = zeros.shape[0]
    CHANNELS: tl.constexpr = zeros.shape[1]
    lanes = tl.arange(0, SEGMENTS)
    present = lanes_left(0, count, SEGMENTS)
    all_starts = tl.load(starts + first + lanes, mask=present, other=0)
    if lengths is None:
        all_lengths = tl.load(starts + first + 1 + lanes, mask=present, other=0) - all_starts
    else:
        all_lengths = tl.load(lengths + first + lanes, mask=present, other=0)
    all_lengths = tl.minimum(all_lengths, cap)
    short_lengths = tl.minimum(all_lengths, CHUNK)
    longest = tl.max(short_lengths, 0)
    reads_in_turns = tl.sum((short_lengths + (ROWS - 1)) & -ROWS, 0)
    together = (longest < CHUNK) & (longest * SEGMENTS <= reads_in_turns)

    tile, chosen = zeros, tl.full(zeros.shape, -1, tl.int32)
    for step in range(tl.where(together, longest, 0)):
        live = is_less(lanes * 0 + step, all_lengths)
        values, sources = _read_items(
            tl.where(live, all_starts + step, 0), None, live, first + lanes,
            rows, index, weights, weight_index, winners, fill, row_count, weight_count,
            channels, channel, CHANNELS, NPU,
        )  # fmt: skip
        tile, chosen = _fold(tile, chosen, values.to(zeros.dtype), sources, MAX)

    for turn in range(tl.where(together, 0, count)):
        lane = tl.cast(turn, tl.int32)
        start = tl.load(starts + first + lane)
        if lengths is None:
            length = tl.load(starts + first + lane + 1) - start
        else:
            length = tl.load(lengths + first + lane)
        for _ in range(tl.minimum(length, 1)):
            end = start + tl.minimum(length, cap)
            first_chunk, end_chunk = start, start
            if chunk_totals is not None:
                first_chunk, end_chunk = _whole_chunks(start, end, chunk_ready, CHUNK)
            total, winner = reduce_run(
                tl.full((ROWS, CHANNELS), 0, zeros.dtype),
                start, end, first_chunk, end_chunk, chunk_totals, chunk_winners, first + lane,
                rows, index, weights, weight_index, winners, fill, row_count, weight_count,
                channels, channel, CHUNK, MAX, NPU,
            )  # fmt: skip
            tile = put_row(tile, lane, total, NPU)
            if MAX:
                chosen = put_row(chosen, lane, winner, NPU)
    return tile, chosen, all_lengths
