"""Max pooling. In both passes a task owns a tile of the result, and gathers a tap at a time."""

import triton.language as tl

from .._runtime.accelerator.index_kernels import clamp_index
from .._runtime.accelerator.jit import aligned, jit, lanes_left, locate_tile, program_tasks, widen
from .._runtime.accelerator.kernel_types import Pointer, Scalar, Tile
from .._runtime.accelerator.row_kernels import gather_raw_tile, gather_won_tile, tile_pointers
from .._runtime.accelerator.segment_max_kernels import keep_greater


@jit
def _read_entries(
    table: Pointer, tap: Scalar, first: Scalar, count: Scalar, ROWS: tl.constexpr
) -> Tile:
    start = table + (tl.cast(tap, tl.int64) * count + first)
    return tl.load(start + tl.arange(0, ROWS), mask=lanes_left(first, count, ROWS), other=-1)


@jit
def max_pool_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    result: Pointer,
    winners: Pointer,
    rows: Pointer,
    table: Pointer,
    row_count: tl.int32,
    count: tl.int32,
    taps: tl.int32,
    channels: tl.int32,
    row_tiles: tl.int32,
    channel_tiles: tl.int32,
    ROWS: tl.constexpr,
    CHANNELS: tl.constexpr,
    ALIGNMENT: tl.constexpr,
    NPU: tl.constexpr,
) -> None:
    """Writes the `count` maxima of `rows`, and their `winners`."""
    channels = aligned(channels, ALIGNMENT)
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        _, first, channel = locate_tile(task, row_tiles, channel_tiles, ROWS, CHANNELS)
        maxima = widen(tl.full((ROWS, CHANNELS), 0, result.dtype.element_ty))
        sources = tl.full((ROWS, CHANNELS), -1, tl.int32)
        for tap in range(taps):
            entry = _read_entries(table, tap, first, count, ROWS)
            row, found = clamp_index(entry, row_count)
            values = gather_raw_tile(rows, row, found, channels, channel, CHANNELS, NPU)
            values *= tl.where(found, 1.0, float("nan"))[:, None]
            # -1 takes no part. An entry past the rows wins as NaN, and names no row.
            source = tl.where(found, row, tl.where(tl.maximum(entry, -1) == -1, -1, -2))
            maxima, sources = keep_greater(maxima, sources, values, source[:, None], IN_ORDER=True)
        spots, mask = tile_pointers(
            first * channels + channel, channels, count - first, channels - channel, ROWS, CHANNELS
        )
        tl.store(result + spots, maxima, mask=mask)
        tl.store(winners + spots, tl.maximum(sources, -1), mask=mask)


@jit
def max_pool_backward_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    result: Pointer,
    winners: Pointer,
    rows: Pointer,
    table: Pointer,
    row_count: tl.int32,
    count: tl.int32,
    taps: tl.int32,
    channels: tl.int32,
    row_tiles: tl.int32,
    channel_tiles: tl.int32,
    ROWS: tl.constexpr,
    CHANNELS: tl.constexpr,
    ALIGNMENT: tl.constexpr,
    NPU: tl.constexpr,
) -> None:
    """Each of `count` inputs sums the gradient `rows` of the maxima that it won."""
    channels = aligned(channels, ALIGNMENT)
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        _, first, channel = locate_tile(task, row_tiles, channel_tiles, ROWS, CHANNELS)
        total = widen(tl.full((ROWS, CHANNELS), 0, result.dtype.element_ty))
        for tap in range(taps):
            row, found = clamp_index(_read_entries(table, tap, first, count, ROWS), row_count)
            total += gather_won_tile(
                rows, row, wanted=found, winners=winners,
                owner=first.to(tl.int32) + tl.arange(0, ROWS),
                channels=channels, first_channel=channel, CHANNELS=CHANNELS, NPU=NPU,
            )  # fmt: skip
        start = result + (first * channels + channel)
        targets, mask = tile_pointers(
            start, channels, count - first, channels - channel, ROWS, CHANNELS
        )
        tl.store(targets, total, mask=mask)
