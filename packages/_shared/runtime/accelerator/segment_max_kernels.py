"""The kernels behind `segment_max`, in the order of `segment_walk_kernels.py`.

Beside each tile of maxima goes a tile of winners: the row that each maximum came from, or -1 while
there is none. NaN beats every number, and the lowest row wins a tie.
"""

import triton.language as tl

from .index_kernels import clamp_index, is_less
from .jit import aligned, jit, locate_tile, program_count, widen
from .kernel_types import OptionalPointer, Pointer, Scalar, Tile
from .row_kernels import gather_raw_tile, put_row, tile_pointers
from .segment_walk_kernels import (
    choose_walk,
    chunk_row,
    chunk_rows,
    is_in_one_segment,
    items_together,
    locate_chunk,
    loose_borders,
    loose_items,
    loose_steps,
    read_segments,
    whole_chunks,
    write_all_offsets,
)


@jit
def _read_candidates(
    item: Tile,
    load_mask: Tile,
    live: Tile,
    rows: Pointer,
    index: Pointer,
    row_count: Scalar,
    channels: Scalar,
    channel: Scalar,
    CHANNELS: tl.constexpr,
    NPU: tl.constexpr,
) -> tuple[Tile, Tile]:
    """The items' values, and the rows that they come from: -1 for an item that is not `live`.

    An item whose row does not exist is NaN from row -2, so it wins and no row gets its gradient.
    """
    row, found = clamp_index(tl.load(index + item, mask=load_mask), row_count)
    found &= live
    values = gather_raw_tile(rows, row, found, channels, channel, CHANNELS, NPU)
    values *= tl.where(found, 1.0, float("nan"))[:, None]
    return values, tl.where(found, row.to(tl.int32), tl.where(live, -2, -1))[:, None]


@jit
def keep_greater(
    maxima: Tile, winners: Tile, values: Tile, sources: Tile, IN_ORDER: tl.constexpr
) -> tuple[Tile, Tile]:
    """Takes the `values` that beat the maxima so far.

    `IN_ORDER` promises that the `sources` come after the winners, so that they lose every tie.
    """
    is_nan = values != values
    wins = (winners == -1) | (values > maxima) | (is_nan & (maxima == maxima))
    if not IN_ORDER:
        wins |= ((values == maxima) | is_nan) & is_less(sources, winners)
    wins &= sources != -1
    return tl.where(wins, values, maxima), tl.where(wins, sources, winners)


@jit
def _best_of_lanes(maxima: Tile, winners: Tile) -> tuple[Tile, Tile]:
    """Each column's maximum, and the lowest winner that reaches it."""
    used, is_nan = winners != -1, maxima != maxima
    # Devices disagree on what `tl.max` makes of NaN, so NaNs are counted apart.
    nans = tl.sum(tl.where(is_nan, 1.0, 0.0), 0)
    top = tl.max(tl.where(used & (maxima == maxima), maxima, float("-inf")), 0)
    best = tl.where(nans > 0.0, float("nan"), top)
    reaches = used & (is_nan | (maxima == best[None, :]))
    return best, tl.min(tl.where(reaches, winners, 2**31 - 1), 0)


@jit
def _max_of_loose_items(
    zeros: Tile,
    start: Scalar,
    head_end: Scalar,
    tail_start: Scalar,
    end: Scalar,
    rows: Pointer,
    index: Pointer,
    row_count: Scalar,
    channels: Scalar,
    channel: Scalar,
    NPU: tl.constexpr,
) -> tuple[Tile, Tile]:
    """Maxima and winners of one segment's head and tail, shaped as `zeros`: one row a lane."""
    ROWS: tl.constexpr = zeros.shape[0]
    CHANNELS: tl.constexpr = zeros.shape[1]
    maxima, winners = zeros, tl.full(zeros.shape, -1, tl.int32)
    for step in range(loose_steps(start, head_end, tail_start, end, ROWS)):
        item, load_mask, live = loose_items(step, start, head_end, tail_start, end, ROWS)
        values, sources = _read_candidates(
            item, load_mask, live, rows=rows, index=index, row_count=row_count,
            channels=channels, channel=channel, CHANNELS=CHANNELS, NPU=NPU,
        )  # fmt: skip
        maxima, winners = keep_greater(
            maxima, winners, values.to(zeros.dtype), sources, IN_ORDER=True
        )
    return maxima, winners


@jit
def _include_chunks(
    maxima: Tile,
    winners: Tile,
    chunk_maxima: Pointer,
    chunk_winners: Pointer,
    first_chunk: Scalar,
    end_chunk: Scalar,
    channels: Scalar,
    channel: Scalar,
) -> tuple[Tile, Tile]:
    """Lets a range of chunks compete with the loose items of their segment."""
    ROWS: tl.constexpr = maxima.shape[0]
    CHANNELS: tl.constexpr = maxima.shape[1]
    for chunk in range(first_chunk, end_chunk, ROWS):
        spots, mask = chunk_rows(chunk, end_chunk, channels, channel, ROWS, CHANNELS)
        values = tl.load(chunk_maxima + spots, mask=mask, other=0.0)
        sources = tl.load(chunk_winners + spots, mask=mask, other=-1)
        # The tail was read before these chunks, but comes after them.
        maxima, winners = keep_greater(maxima, winners, values, sources, IN_ORDER=False)
    return maxima, winners


@jit
def prepare_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    chunk_maxima: Pointer,
    chunk_winners: Pointer,
    offsets: Pointer,
    keys: OptionalPointer,
    runs: OptionalPointer,
    run_count: tl.int32,
    segments: tl.int32,
    items: tl.int32,
    rows: Pointer,
    index: Pointer,
    row_count: tl.int32,
    channels: tl.int32,
    chunk_tasks: tl.int32,
    channel_tiles: tl.int32,
    ROWS: tl.constexpr,
    CHANNELS: tl.constexpr,
    ALIGNMENT: tl.constexpr,
    CHUNK: tl.constexpr,
    LANES: tl.constexpr,
    NPU: tl.constexpr,
) -> None:
    """Reduces each chunk that lies within one segment, and turns `keys`, if any, into `offsets`."""
    channels, programs = aligned(channels, ALIGNMENT), program_count(tasks, tasks_per_program)
    for task in range(tl.program_id(0), chunk_tasks, programs):
        chunk, channel = locate_chunk(task, channel_tiles, CHANNELS)
        is_needed = is_in_one_segment(chunk, keys, runs, run_count, segments, CHUNK)
        start = chunk * CHUNK
        end = tl.where(is_needed, start + CHUNK, start)
        maxima, winners = _max_of_loose_items(
            tl.full((ROWS, CHANNELS), 0, chunk_maxima.dtype.element_ty),
            start=start, head_end=end, tail_start=end, end=end,
            rows=rows, index=index, row_count=row_count, channels=channels, channel=channel,
            NPU=NPU,
        )  # fmt: skip
        best, winner = _best_of_lanes(maxima, winners)
        spots, in_row = chunk_row(chunk, channels, channel, CHANNELS)
        tl.store(chunk_maxima + spots, best, mask=in_row)
        tl.store(chunk_winners + spots, winner, mask=in_row)
    if keys is not None:
        write_all_offsets(offsets, keys, run_count, segments, runs, items, programs, LANES, NPU)


@jit
def reduce_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    result: Pointer,
    result_winners: Pointer,
    offsets: Pointer,
    chunk_maxima: OptionalPointer,
    chunk_winners: OptionalPointer,
    rows: Pointer,
    index: Pointer,
    row_count: tl.int32,
    channels: tl.int32,
    cap: tl.int32,
    segments: tl.int32,
    segment_tiles: tl.int32,
    channel_tiles: tl.int32,
    SEGMENTS: tl.constexpr,
    ROWS: tl.constexpr,
    CHANNELS: tl.constexpr,
    ALIGNMENT: tl.constexpr,
    CHUNK: tl.constexpr,
    NPU: tl.constexpr,
) -> None:
    """A task finds the maxima and winners of a tile of segments on chip, and writes them once."""
    channels = aligned(channels, ALIGNMENT)
    for task in range(tl.program_id(0), tasks, program_count(tasks, tasks_per_program)):
        _batch, first, channel = locate_tile(task, segment_tiles, channel_tiles, SEGMENTS, CHANNELS)
        count = tl.minimum(segments - first, SEGMENTS).to(tl.int32)
        starts = offsets + first.to(tl.int32)
        first_items, lengths = read_segments(starts, starts + 1, count, cap, SEGMENTS)
        steps_together, turns = choose_walk(lengths, count, ROWS, CHUNK)

        tile = widen(tl.full((SEGMENTS, CHANNELS), 0, result.dtype.element_ty))
        tile_winners = tl.full((SEGMENTS, CHANNELS), -1, tl.int32)
        for step in range(steps_together):
            item, live = items_together(step, first_items, lengths)
            values, sources = _read_candidates(
                item, load_mask=None, live=live, rows=rows, index=index, row_count=row_count,
                channels=channels, channel=channel, CHANNELS=CHANNELS, NPU=NPU,
            )  # fmt: skip
            tile, tile_winners = keep_greater(
                tile, tile_winners, values.to(tile.dtype), sources, IN_ORDER=True
            )

        for turn in range(turns):
            segment = tl.cast(turn, tl.int32)
            start = tl.load(starts + segment)
            length = tl.load(starts + segment + 1) - start
            for _ in range(tl.minimum(length, 1)):  # skips an empty segment
                end = start + tl.minimum(length, cap)
                head_end, tail_start = end, end
                if chunk_maxima is not None:
                    first_chunk, end_chunk = whole_chunks(start, end, CHUNK)
                    head_end, tail_start = loose_borders(end, first_chunk, end_chunk, CHUNK)
                maxima, winners = _max_of_loose_items(
                    tl.full((ROWS, CHANNELS), 0, tile.dtype), start, head_end, tail_start, end,
                    rows=rows, index=index, row_count=row_count, channels=channels,
                    channel=channel, NPU=NPU,
                )  # fmt: skip
                if chunk_maxima is not None:
                    maxima, winners = _include_chunks(
                        maxima, winners, chunk_maxima, chunk_winners, first_chunk, end_chunk,
                        channels=channels, channel=channel,
                    )  # fmt: skip
                best, winner = _best_of_lanes(maxima, winners)
                tile = put_row(tile, segment, best, NPU)
                tile_winners = put_row(tile_winners, segment, winner, NPU)

        place = first * channels + channel
        spots, mask = tile_pointers(place, channels, count, channels - channel, SEGMENTS, CHANNELS)
        tl.store(result + spots, tile, mask=mask)
        tl.store(result_winners + spots, tile_winners, mask=mask)
