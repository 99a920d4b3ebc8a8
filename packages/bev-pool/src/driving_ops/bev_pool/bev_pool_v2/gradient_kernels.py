"""Triton kernels that turn the gradients of `bev_pool_v2` and `bev_pool_v3` into segment sums.

For P ranks and K intervals, `keys` holds P depth ranks, P pixels, K starts and K ends, each kind
above its own base. Sorted, the pixels come first and then the depth ranks. `order` and `offsets`
group the keys.
"""

import triton.language as tl

from .._runtime.accelerator.index_kernels import clamp_index, is_less
from .._runtime.accelerator.jit import aligned, jit, lanes_left, program_tasks
from .._runtime.accelerator.row_kernels import gather_tile, row_sums
from .kernels import read_intervals


@jit
def _narrow(ranks: tl.tensor, count: tl.tensor) -> tl.tensor:
    """int32 ranks, and `count` for those out of range."""
    rank, found = clamp_index(ranks, count)
    return tl.where(found, rank.to(tl.int32), count)


@jit
def keys_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    items: tl.int32,
    keys: tl.tensor,
    cells: tl.tensor,
    ranks_depth: tl.tensor,
    ranks_feat: tl.tensor,
    ranks_bev: tl.tensor,
    starts: tl.tensor,
    lengths: tl.tensor,
    intervals: tl.int32,
    rank_count: tl.int32,
    cell_count: tl.int32,
    depth_base: tl.int32,
    start_base: tl.int32,
    end_base: tl.int32,
    LANES: tl.constexpr,
) -> None:
    """Writes `keys`, and each interval's cell."""
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        first = tl.cast(task, tl.int32) * LANES
        places, present = first + tl.arange(0, LANES), lanes_left(first, rank_count, LANES)
        depths = _narrow(tl.load(ranks_depth + places, mask=present), start_base - depth_base - 1)
        pixels = _narrow(tl.load(ranks_feat + places, mask=present), depth_base - 1)
        tl.store(keys + places, depth_base + depths, mask=present)
        tl.store(keys + rank_count + places, pixels, mask=present)
        if starts is not None:  # noqa: SIM102
            if first < intervals:
                listed = lanes_left(first, intervals, LANES)
                cell, start, length, _overrun = read_intervals(
                    starts + places, lengths + places, listed, ranks_bev, rank_count, cell_count
                )
                borders = keys + 2 * rank_count
                tl.store(cells + places, cell, mask=listed)
                tl.store(borders + places, start_base + start, mask=listed)
                tl.store(borders + intervals + places, end_base + start + length, mask=listed)


@jit
def _sum_covering_cells(
    target: tl.tensor,
    grads: tl.tensor,
    end_key: tl.tensor,
    opened: tl.tensor,
    covers: tl.tensor,
    by_start: tl.tensor,
    end_keys: tl.tensor,
    cells: tl.tensor,
    channels: tl.tensor,
    ROWS: tl.constexpr,
    CHANNELS: tl.constexpr,
    NPU: tl.constexpr,
) -> None:
    """Sums the cells of the `covers` intervals, of the first `opened`, that end after `end_key`."""
    earliest, missing = opened, covers
    while missing > 0:
        earliest -= 1
        missing -= tl.where(tl.load(end_keys + tl.load(by_start + earliest)) > end_key, 1, 0)
    lanes = tl.arange(0, ROWS)
    for first_channel in range(0, channels, CHANNELS):
        channel = tl.cast(first_channel, tl.int64)
        totals = tl.full((ROWS, CHANNELS), 0, grads.dtype.element_ty)
        for first in range(earliest, opened, ROWS):
            interval = tl.load(by_start + tl.minimum(first + lanes, opened - 1))
            covering = is_less(lanes * 0 + end_key, tl.load(end_keys + interval))
            covering &= is_less(lanes, opened - first)
            cell = tl.load(cells + interval)
            totals += gather_tile(grads, cell, covering, channels, channel, CHANNELS, NPU)
        in_row = lanes_left(channel, channels, CHANNELS)
        tl.store(target + channel + tl.arange(0, CHANNELS), tl.sum(totals, 0), mask=in_row)


@jit
def sources_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    rank_count: tl.int32,
    sources: tl.tensor,
    grads: tl.tensor,
    keys: tl.tensor,
    order: tl.tensor,
    offsets: tl.tensor,
    cells: tl.tensor,
    intervals: tl.int32,
    cell_count: tl.int32,
    channels: tl.int32,
    start_base: tl.int32,
    end_base: tl.int32,
    LANES: tl.constexpr,
    ROWS: tl.constexpr,
    CHANNELS: tl.constexpr,
    ALIGNMENT: tl.constexpr,
    NPU: tl.constexpr,
) -> None:
    """Finds each rank's row of `grads`, or -1: normally the cell of the last interval to start.

    Starts and ends cut the ranks into stretches that the same intervals cover. Where intervals
    overlap, a stretch gets a row of its own after the cells', which its first rank sums.
    """
    channels, skipped = aligned(channels, ALIGNMENT), 2 * rank_count
    # How many intervals start, or end, before a rank; and tables indexed by values of `order`.
    starts_before, ends_before = offsets + start_base, offsets + end_base
    end_keys, start_cells = keys + intervals, cells - skipped
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        first = tl.cast(task, tl.int32) * LANES
        ranks, present = first + tl.arange(0, LANES), lanes_left(first, rank_count, LANES)
        opened = tl.load(starts_before + 1 + ranks, mask=present, other=0)
        closed = tl.load(ends_before + 1 + ranks, mask=present, other=0)
        opened = tl.maximum(opened - skipped, 0)
        closed = tl.maximum(closed - (skipped + intervals), 0)
        latest = tl.load(order + skipped + tl.maximum(opened - 1, 0))
        is_alone = (opened - closed == 1) & is_less(end_base + ranks, tl.load(end_keys + latest))
        source = tl.where(is_alone, tl.load(start_cells + latest), cell_count + opened + closed)
        source = tl.where(opened == closed, -1, source)
        tl.store(sources + ranks, source, mask=present)

        has_overlap = tl.max(source, 0) >= cell_count
        for lane in range(tl.where(has_overlap, tl.minimum(rank_count - first, LANES), 0)):
            rank = first + lane
            started = tl.load(starts_before + 1 + rank) - skipped
            ended = tl.load(ends_before + 1 + rank) - (skipped + intervals)
            earlier = tl.load(starts_before + rank) - skipped
            earlier += tl.load(ends_before + rank) - (skipped + intervals)
            if (started > ended) & (started + ended > earlier):
                _sum_covering_cells(
                    grads + (cell_count + started + ended).to(tl.int64) * channels, grads,
                    end_base + rank, started, started - ended, order + skipped, end_keys,
                    start_cells, channels, ROWS, CHANNELS, NPU,
                )  # fmt: skip


@jit
def terms_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    dots: tl.tensor,
    sources_by_pixel: tl.tensor,
    depths_by_pixel: tl.tensor,
    grads: tl.tensor,
    sources: tl.tensor,
    rows: tl.tensor,
    pixels: tl.tensor,
    keys: tl.tensor,
    order: tl.tensor,
    rank_count: tl.int32,
    grad_count: tl.int32,
    pixel_count: tl.int32,
    channels: tl.int32,
    depth_base: tl.int32,
    ROWS: tl.constexpr,
    CHANNELS: tl.constexpr,
    ALIGNMENT: tl.constexpr,
    NPU: tl.constexpr,
) -> None:
    """Writes `grads[sources[i]] . rows[pixels[i]]`, or zero if either does not exist.

    It also puts the sources and the depth ranks in the order of their pixels.
    """
    channels = aligned(channels, ALIGNMENT)
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        first = tl.cast(task, tl.int32) * ROWS
        ranks, present = first + tl.arange(0, ROWS), lanes_left(first, rank_count, ROWS)
        source, found = clamp_index(tl.load(sources + ranks, mask=present, other=-1), grad_count)
        pixel, in_image = clamp_index(tl.load(pixels + ranks, mask=present, other=-1), pixel_count)
        found &= in_image
        dot = tl.full((ROWS,), 0, dots.dtype.element_ty)
        for first_channel in range(0, channels, CHANNELS):
            channel = tl.cast(first_channel, tl.int64)
            products = gather_tile(grads, source, found, channels, channel, CHANNELS, NPU)
            products *= gather_tile(rows, pixel, found, channels, channel, CHANNELS, NPU)
            dot += row_sums(products, channels - channel, NPU)
        tl.store(dots + ranks, dot, mask=present)

        rank = tl.maximum(tl.load(order + ranks, mask=present, other=0) - rank_count, 0)
        tl.store(depths_by_pixel + ranks, tl.load(keys + rank) - depth_base, mask=present)
        by_pixel = _narrow(tl.load(sources + rank), grad_count)
        tl.store(sources_by_pixel + ranks, by_pixel, mask=present)
