"""The kernels behind `segments.py`.

Segments are very uneven and crowded ones lie side by side, so programs take their tasks in turns.
"""

import triton.language as tl

from .fold_kernels import reduce_chunk, reduce_segments
from .index_kernels import count_below, write_offsets
from .jit import aligned, divide, jit, locate_tile, program_count, widen
from .row_kernels import tile_pointers


@jit
def _chunk_owner(
    start: tl.tensor, keys: tl.tensor, runs: tl.tensor, run_count: tl.tensor, CHUNK: tl.constexpr
) -> tl.tensor:
    """The run, or else the key, that all the `CHUNK` items from `start` have; otherwise -1."""
    if runs is None:
        key = tl.load(keys + start)
        owner = tl.where(key == tl.load(keys + start + (CHUNK - 1)), key, -1)
    else:
        later = count_below(runs, start * 0, run_count, start + 1)
        owner = tl.where(tl.load(runs + later) >= start + CHUNK, later - 1, -1)
    return owner


@jit
def prepare_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    offsets: tl.tensor,
    chunk_totals: tl.tensor,
    chunk_winners: tl.tensor,
    keys: tl.tensor,
    runs: tl.tensor,
    rows: tl.tensor,
    index: tl.tensor,
    weights: tl.tensor,
    weight_index: tl.tensor,
    winners: tl.tensor,
    fill: tl.float32,
    row_count: tl.int32,
    weight_count: tl.int32,
    channels: tl.int32,
    segments: tl.int32,
    run_count: tl.int32,
    items: tl.int32,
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
    channels = aligned(channels, ALIGNMENT)
    programs = program_count(tasks, tasks_per_program)
    if chunk_totals is not None:
        for task in range(tl.program_id(0), chunk_tasks, programs):
            chunk = tl.cast(task, tl.int32) // channel_tiles
            channel = (tl.cast(task, tl.int32) % channel_tiles).to(tl.int64) * CHANNELS
            owner = _chunk_owner(chunk * CHUNK, keys, runs, run_count, CHUNK)
            is_needed = (owner >= 0) & (owner < (segments if runs is None else run_count))
            reduce_chunk(
                chunk, is_needed, chunk_totals, chunk_winners, owner.to(tl.int32),
                rows, index, weights, weight_index, winners, fill, row_count, weight_count,
                channels, channel, ROWS, CHANNELS, CHUNK, NPU,
            )  # fmt: skip
    if keys is not None:
        for task in range(tl.program_id(0), segments // LANES + 1, programs):
            tile = tl.cast(task, tl.int32)
            write_offsets(offsets, tile, keys, run_count, segments, runs, items, LANES, NPU)


@jit
def reduce_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    result: tl.tensor,
    result_winners: tl.tensor,
    starts: tl.tensor,
    lengths: tl.tensor,
    chunk_totals: tl.tensor,
    chunk_winners: tl.tensor,
    rows: tl.tensor,
    index: tl.tensor,
    weights: tl.tensor,
    weight_index: tl.tensor,
    winners: tl.tensor,
    fill: tl.float32,
    row_count: tl.int32,
    weight_count: tl.int32,
    channels: tl.int32,
    cap: tl.int32,
    mean: tl.int32,
    cells: tl.int32,
    cell_tiles: tl.int32,
    channel_tiles: tl.int32,
    SEGMENTS: tl.constexpr,
    ROWS: tl.constexpr,
    CHANNELS: tl.constexpr,
    ALIGNMENT: tl.constexpr,
    LINE_ALIGNMENT: tl.constexpr,
    CHUNK: tl.constexpr,
    CHANNELS_FIRST: tl.constexpr,
    NPU: tl.constexpr,
) -> None:
    """A task reduces a tile of a batch entry's `cells` segments on chip, and writes it once."""
    channels, cells = aligned(channels, ALIGNMENT), aligned(cells, LINE_ALIGNMENT)
    programs = program_count(tasks, tasks_per_program)
    for task in range(tl.program_id(0), tasks, programs):
        batch, cell, channel = locate_tile(task, cell_tiles, channel_tiles, SEGMENTS, CHANNELS)
        first, count = batch * cells + cell, tl.minimum(cells - cell, SEGMENTS).to(tl.int32)
        tile, chosen, taken = reduce_segments(
            widen(tl.full((SEGMENTS, CHANNELS), 0, result.dtype.element_ty)),
            first.to(tl.int32), count, starts, lengths, cap, chunk_totals, chunk_winners, None,
            rows, index, weights, weight_index, winners, fill, row_count, weight_count,
            channels, channel, ROWS, CHUNK, result_winners is not None, NPU,
        )  # fmt: skip
        if mean != 0:
            tile = divide(tile, tl.maximum(taken, 1)[:, None])
        width = channels - channel
        if CHANNELS_FIRST:
            start = result + ((batch * channels + channel) * cells + cell)
            spots, mask = tile_pointers(start, cells, width, cells - cell, CHANNELS, SEGMENTS)
            tl.store(spots, tl.trans(tile, 1, 0), mask=mask)
        else:
            place = first * channels + channel
            spots, mask = tile_pointers(place, channels, count, width, SEGMENTS, CHANNELS)
            tl.store(result + spots, tile, mask=mask)
            if result_winners is not None:
                tl.store(result_winners + spots, chosen, mask=mask)
