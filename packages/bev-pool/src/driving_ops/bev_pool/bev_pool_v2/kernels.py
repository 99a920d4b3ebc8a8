"""Triton kernels for the gradients of `bev_pool_v2` and `bev_pool_v3`."""

import triton.language as tl

from .._runtime.accelerator.jit import aligned, jit, lanes_left, program_tasks, widen
from .._runtime.accelerator.row_kernels import read_rows


@jit
def covering_sums_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    sums: tl.tensor,
    cell_rows: tl.tensor,
    borders: tl.tensor,
    covers: tl.tensor,
    open_until: tl.tensor,
    cells: tl.tensor,
    channels: tl.int32,
    channel_tiles: tl.int32,
    CHANNELS: tl.constexpr,
    ALIGNMENT: tl.constexpr,
) -> None:
    """Walks back from a stretch until it has met all the intervals that cover it: normally one.

    `open_until` is the end of the interval that starts at a border, or zero if one ends there.
    """
    channels = aligned(channels, ALIGNMENT)
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        stretch = tl.cast(task, tl.int32) // channel_tiles
        first_channel = (tl.cast(task, tl.int32) % channel_tiles).to(tl.int64) * CHANNELS
        begin = tl.load(borders + tl.maximum(stretch - 1, 0))
        missing = tl.where(begin < tl.load(borders + stretch), tl.load(covers + stretch), 0)
        total = tl.full((CHANNELS,), 0, sums.dtype.element_ty)
        border = stretch
        while missing > 0:
            border -= 1
            covering = tl.load(open_until + border) > begin
            cell = tl.load(cells + border)
            total += widen(read_rows(cell_rows, cell, covering, channels, first_channel, CHANNELS))
            missing -= covering.to(tl.int32)
        row = sums + (stretch.to(tl.int64) * channels + first_channel)
        mask = lanes_left(first_channel, channels, CHANNELS)
        tl.store(row + tl.arange(0, CHANNELS), total, mask=mask)


@jit
def dots_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    dots: tl.tensor,
    grads: tl.tensor,
    sources: tl.tensor,
    rows: tl.tensor,
    pixels: tl.tensor,
    count: tl.int32,
    grad_count: tl.int32,
    row_count: tl.int32,
    channels: tl.int32,
    ROWS: tl.constexpr,
    CHANNELS: tl.constexpr,
    ALIGNMENT: tl.constexpr,
) -> None:
    channels = aligned(channels, ALIGNMENT)
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        rank = tl.cast(task, tl.int32) * ROWS + (0 if ROWS == 1 else tl.arange(0, ROWS))
        source = tl.load(sources + tl.minimum(rank, count - 1))
        pixel = tl.load(pixels + tl.minimum(rank, count - 1))
        found = (source >= 0) & (source < grad_count) & (pixel >= 0) & (pixel < row_count)
        products = tl.full((CHANNELS,) if ROWS == 1 else (ROWS, CHANNELS), 0, dots.dtype.element_ty)
        for channel in range(0, channels, CHANNELS):
            first = tl.cast(channel, tl.int64)
            grad = widen(read_rows(grads, source, found, channels, first, CHANNELS))
            products += grad * widen(read_rows(rows, pixel, found, channels, first, CHANNELS))
        tl.store(dots + rank, tl.sum(products, -1), mask=None if ROWS == 1 else rank < count)
