"""Triton kernels that sum `bev_pool_v2`'s intervals. Each has two jobs, to save the host a call."""

import triton.language as tl

from .._runtime.accelerator.fold_kernels import reduce_chunk, reduce_segments
from .._runtime.accelerator.index_kernels import clamp_index, write_offsets
from .._runtime.accelerator.jit import aligned, jit, lanes_left, locate_tile, program_count
from .._runtime.accelerator.row_kernels import tile_pointers


@jit
def read_intervals(
    starts: tl.tensor,
    lengths: tl.tensor,
    present: tl.tensor,
    ranks_bev: tl.tensor,
    rank_count: tl.tensor,
    cell_count: tl.tensor,
) -> tuple[tl.tensor, tl.tensor, tl.tensor, tl.tensor]:
    """int32 cells, starts and lengths within the ranks, and 1 where an interval ran past them.

    A skipped interval has cell -1, and is empty at the end of the ranks.
    """
    start, in_ranks = clamp_index(tl.load(starts, mask=present, other=0), rank_count)
    cell, in_grid = clamp_index(tl.load(ranks_bev + start), cell_count)
    length = tl.maximum(tl.load(lengths, mask=present, other=0), 0)
    taken = tl.minimum(length, rank_count - start)
    kept = in_ranks & in_grid & (taken != 0)
    return (
        tl.where(kept, cell, -1).to(tl.int32),
        tl.where(kept, start, rank_count).to(tl.int32),
        tl.where(kept, taken, 0).to(tl.int32),
        tl.where(taken == length, 0, 1),
    )


@jit
def prepare_intervals_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    cells: tl.tensor,
    starts: tl.tensor,
    lengths: tl.tensor,
    overruns: tl.tensor,
    chunk_totals: tl.tensor,
    chunk_ready: tl.tensor,
    given_starts: tl.tensor,
    given_lengths: tl.tensor,
    intervals: tl.int32,
    ranks_bev: tl.tensor,
    rank_count: tl.int32,
    cell_count: tl.int32,
    rows: tl.tensor,
    index: tl.tensor,
    weights: tl.tensor,
    weight_index: tl.tensor,
    winners: tl.tensor,
    fill: tl.float32,
    row_count: tl.int32,
    weight_count: tl.int32,
    channels: tl.int32,
    channel_tiles: tl.int32,
    ROWS: tl.constexpr,
    CHANNELS: tl.constexpr,
    ALIGNMENT: tl.constexpr,
    CHUNK: tl.constexpr,
    LANES: tl.constexpr,
    NPU: tl.constexpr,
) -> None:
    """Cleans the intervals, and sums each chunk of ranks that begins and ends in one cell."""
    channels, programs = aligned(channels, ALIGNMENT), program_count(tasks, tasks_per_program)
    for task in range(tl.program_id(0), (intervals - 1) // LANES + 1, programs):
        first = tl.cast(task, tl.int32) * LANES
        places, present = first + tl.arange(0, LANES), lanes_left(first, intervals, LANES)
        cell, start, length, overrun = read_intervals(
            given_starts + places, given_lengths + places, present,
            ranks_bev, rank_count, cell_count,
        )  # fmt: skip
        tl.store(cells + places, cell, mask=present)
        tl.store(starts + places, start, mask=present)
        tl.store(lengths + places, length, mask=present)
        tl.store(overruns + places, overrun, mask=present)

    for task in range(tl.program_id(0), rank_count // CHUNK * channel_tiles, programs):
        chunk = tl.cast(task, tl.int32) // channel_tiles
        channel = (tl.cast(task, tl.int32) % channel_tiles).to(tl.int64) * CHANNELS
        chunk_cells = ranks_bev + chunk * CHUNK
        is_one_cell = tl.load(chunk_cells) == tl.load(chunk_cells + (CHUNK - 1))
        tl.store(chunk_ready + chunk, tl.where(is_one_cell, 1, 0))
        reduce_chunk(
            chunk, is_one_cell, chunk_totals, None, chunk,
            rows, index, weights, weight_index, winners, fill, row_count, weight_count,
            channels, channel, ROWS, CHANNELS, CHUNK, NPU,
        )  # fmt: skip


@jit
def interval_sums_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    sums: tl.tensor,
    offsets: tl.tensor,
    sorted_cells: tl.tensor,
    starts: tl.tensor,
    lengths: tl.tensor,
    overruns: tl.tensor,
    chunk_totals: tl.tensor,
    chunk_ready: tl.tensor,
    intervals: tl.int32,
    cell_count: tl.int32,
    rows: tl.tensor,
    index: tl.tensor,
    weights: tl.tensor,
    weight_index: tl.tensor,
    winners: tl.tensor,
    fill: tl.float32,
    row_count: tl.int32,
    weight_count: tl.int32,
    channels: tl.int32,
    interval_tiles: tl.int32,
    channel_tiles: tl.int32,
    SEGMENTS: tl.constexpr,
    ROWS: tl.constexpr,
    CHANNELS: tl.constexpr,
    ALIGNMENT: tl.constexpr,
    CHUNK: tl.constexpr,
    LANES: tl.constexpr,
    NPU: tl.constexpr,
) -> None:
    """Sums each interval, and finds where each cell begins among the sorted intervals."""
    channels, programs = aligned(channels, ALIGNMENT), program_count(tasks, tasks_per_program)
    for task in range(tl.program_id(0), interval_tiles * channel_tiles, programs):
        _, first, channel = locate_tile(task, interval_tiles, channel_tiles, SEGMENTS, CHANNELS)
        count = tl.minimum(intervals - first, SEGMENTS).to(tl.int32)
        tile, _chosen, _lengths = reduce_segments(
            tl.full((SEGMENTS, CHANNELS), 0, sums.dtype.element_ty),
            first.to(tl.int32), count, starts, lengths, 2**31 - 1, chunk_totals, None, chunk_ready,
            rows, index, weights, weight_index, winners, fill, row_count, weight_count,
            channels, channel, ROWS, CHUNK, False, NPU,
        )  # fmt: skip
        present = lanes_left(0, count, SEGMENTS)
        overrun = tl.load(overruns + first + tl.arange(0, SEGMENTS), mask=present, other=0)
        tile += tl.where(overrun == 0, 0.0, fill)[:, None]
        start = sums + (first * channels + channel)
        spots, mask = tile_pointers(start, channels, count, channels - channel, SEGMENTS, CHANNELS)
        tl.store(spots, tile, mask=mask)

    for task in range(tl.program_id(0), cell_count // LANES + 1, programs):
        write_offsets(
            offsets, tl.cast(task, tl.int32), sorted_cells, intervals, cell_count, None, intervals,
            LANES, NPU,
        )  # fmt: skip
