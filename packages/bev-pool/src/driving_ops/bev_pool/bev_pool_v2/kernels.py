"""Triton kernels that sum `bev_pool_v2`'s intervals. Each has two jobs, to save the host a call.

An interval is a segment whose items are ranks, and is summed as `segment_sum` would. Intervals may
overlap or come in any order, so each has its own start and end.
"""

import triton.language as tl

from .._runtime.accelerator.index_kernels import clamp_index
from .._runtime.accelerator.jit import aligned, jit, lanes_left, locate_tile, program_count
from .._runtime.accelerator.kernel_types import Pointer, Pointers, Scalar, Tile
from .._runtime.accelerator.row_kernels import tile_pointers
from .._runtime.accelerator.segment_sum_kernels import sum_segments, write_chunk_sum
from .._runtime.accelerator.segment_walk_kernels import locate_chunk, write_all_offsets


@jit
def read_intervals(
    starts: Pointers,
    lengths: Pointers,
    present: Tile,
    ranks_bev: Pointer,
    rank_count: Scalar,
    cell_count: Scalar,
) -> tuple[Tile, Tile, Tile, Tile]:
    """The intervals' int32 cells, starts and ends, and 1 for each that runs past the last rank.

    Such an interval is cut short. One that is skipped gets cell -1, and starts and ends at
    `rank_count`.
    """
    start, in_ranks = clamp_index(tl.load(starts, mask=present, other=0), rank_count)
    cell, in_grid = clamp_index(tl.load(ranks_bev + start), cell_count)
    length = tl.maximum(tl.load(lengths, mask=present, other=0), 0)
    taken = tl.minimum(length, rank_count - start)
    kept = in_ranks & in_grid & (taken != 0)
    return (
        tl.where(kept, cell, -1).to(tl.int32),
        tl.where(kept, start, rank_count).to(tl.int32),
        tl.where(kept, start + taken, rank_count).to(tl.int32),
        tl.where(taken == length, 0, 1),
    )


@jit
def prepare_intervals_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    cells: Pointer,
    starts: Pointer,
    ends: Pointer,
    overruns: Pointer,
    chunk_sums: Pointer,
    is_summed: Pointer,
    given_starts: Pointer,
    given_lengths: Pointer,
    intervals: tl.int32,
    ranks_bev: Pointer,
    rank_count: tl.int32,
    cell_count: tl.int32,
    rows: Pointer,
    index: Pointer,
    row_count: tl.int32,
    weights: Pointer,
    weight_index: Pointer,
    weight_count: tl.int32,
    fill: tl.float32,
    channels: tl.int32,
    channel_tiles: tl.int32,
    ROWS: tl.constexpr,
    CHANNELS: tl.constexpr,
    ALIGNMENT: tl.constexpr,
    CHUNK: tl.constexpr,
    LANES: tl.constexpr,
    NPU: tl.constexpr,
) -> None:
    """Stores what `read_intervals` gives, and sums the chunks that an interval is likely to cover.

    Those are the chunks whose first and last ranks have the same cell.
    """
    channels, programs = aligned(channels, ALIGNMENT), program_count(tasks, tasks_per_program)
    for task in range(tl.program_id(0), (intervals - 1) // LANES + 1, programs):
        first = tl.cast(task, tl.int32) * LANES
        places, present = first + tl.arange(0, LANES), lanes_left(first, intervals, LANES)
        cell, start, end, overrun = read_intervals(
            given_starts + places, given_lengths + places, present,
            ranks_bev, rank_count, cell_count,
        )  # fmt: skip
        tl.store(cells + places, cell, mask=present)
        tl.store(starts + places, start, mask=present)
        tl.store(ends + places, end, mask=present)
        tl.store(overruns + places, overrun, mask=present)

    for task in range(tl.program_id(0), rank_count // CHUNK * channel_tiles, programs):
        chunk, channel = locate_chunk(task, channel_tiles, CHANNELS)
        chunk_cells = ranks_bev + chunk * CHUNK
        is_one_cell = tl.load(chunk_cells) == tl.load(chunk_cells + (CHUNK - 1))
        tl.store(is_summed + chunk, tl.where(is_one_cell, 1, 0))
        write_chunk_sum(
            chunk_sums, chunk, is_needed=is_one_cell, rows=rows, index=index, row_count=row_count,
            weights=weights, weight_index=weight_index, weight_count=weight_count, fill=fill,
            channels=channels, channel=channel, ROWS=ROWS, CHANNELS=CHANNELS, CHUNK=CHUNK, NPU=NPU,
        )  # fmt: skip


@jit
def interval_sums_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    sums: Pointer,
    offsets: Pointer,
    sorted_cells: Pointer,
    starts: Pointer,
    ends: Pointer,
    overruns: Pointer,
    chunk_sums: Pointer,
    is_summed: Pointer,
    intervals: tl.int32,
    cell_count: tl.int32,
    rows: Pointer,
    index: Pointer,
    row_count: tl.int32,
    weights: Pointer,
    weight_index: Pointer,
    weight_count: tl.int32,
    fill: tl.float32,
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
    """Sums each interval, and finds where each cell begins among the intervals sorted by cell."""
    channels, programs = aligned(channels, ALIGNMENT), program_count(tasks, tasks_per_program)
    for task in range(tl.program_id(0), interval_tiles * channel_tiles, programs):
        _, first, channel = locate_tile(task, interval_tiles, channel_tiles, SEGMENTS, CHANNELS)
        count = tl.minimum(intervals - first, SEGMENTS).to(tl.int32)
        tile, _lengths = sum_segments(
            tl.full((SEGMENTS, CHANNELS), 0, sums.dtype.element_ty),
            starts=starts + first, ends=ends + first, count=count, cap=2**31 - 1,
            chunk_sums=chunk_sums, is_summed=is_summed, rows=rows, index=index, row_count=row_count,
            weights=weights, weight_index=weight_index, weight_count=weight_count, fill=fill,
            channels=channels, channel=channel, ROWS=ROWS, CHUNK=CHUNK, NPU=NPU,
        )  # fmt: skip
        present = lanes_left(0, count, SEGMENTS)
        overrun = tl.load(overruns + first + tl.arange(0, SEGMENTS), mask=present, other=0)
        tile += tl.where(overrun == 0, 0.0, fill)[:, None]
        start = sums + (first * channels + channel)
        spots, mask = tile_pointers(start, channels, count, channels - channel, SEGMENTS, CHANNELS)
        tl.store(spots, tile, mask=mask)

    write_all_offsets(
        offsets, keys=sorted_cells, key_count=intervals, groups=cell_count, run_offsets=None,
        items=intervals, programs=programs, LANES=LANES, NPU=NPU,
    )  # fmt: skip
