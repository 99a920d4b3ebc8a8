"""Triton kernels that turn the gradients of `bev_pool_v2` and `bev_pool_v3` into segment sums.

A depth's gradient is a sum over the ranks that read it, and so is a pixel's. With intervals, each
rank must also find those that cover it. One sort does the grouping for all three.

For P ranks and K intervals, `keys` holds P depth ranks, P pixels, K starts and K ends. Each kind is
shifted into a range of its own, so they sort as pixels, depth ranks, starts and then ends. `order`
and `offsets` are what `group_by_key` makes of them.
"""

import triton.language as tl

from .._runtime.accelerator.index_kernels import clamp_index, is_less
from .._runtime.accelerator.jit import aligned, jit, lanes_left, program_tasks
from .._runtime.accelerator.kernel_types import OptionalPointer, Pointer, Scalar, Tile
from .._runtime.accelerator.row_kernels import gather_tile, row_sums
from .kernels import read_intervals


@jit
def _narrow(ranks: Tile, count: Scalar) -> Tile:
    """`ranks` as int32, with `count` in place of any that is outside `[0, count)`."""
    rank, found = clamp_index(ranks, count)
    return tl.where(found, rank.to(tl.int32), count)


@jit
def keys_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    items: tl.int32,
    keys: Pointer,
    cells: Pointer,
    ranks_depth: Pointer,
    ranks_feat: Pointer,
    ranks_bev: Pointer,
    starts: OptionalPointer,
    lengths: OptionalPointer,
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
                cell, start, end, _overrun = read_intervals(
                    starts + places, lengths + places, listed, ranks_bev, rank_count, cell_count
                )
                borders = keys + 2 * rank_count
                tl.store(cells + places, cell, mask=listed)
                tl.store(borders + places, start_base + start, mask=listed)
                tl.store(borders + intervals + places, end_base + end, mask=listed)


@jit
def _sum_covering_cells(
    target: Pointer,
    grads: Pointer,
    end_key: Scalar,
    opened: Scalar,
    covers: Scalar,
    by_start: Pointer,
    end_keys: Pointer,
    cells: Pointer,
    channels: Scalar,
    ROWS: tl.constexpr,
    CHANNELS: tl.constexpr,
    NPU: tl.constexpr,
) -> None:
    """Writes to `target` the sum of the cells' gradients over the intervals that cover one rank.

    The first `opened` intervals of `by_start` start at or before that rank. `covers` of them cover
    it: those whose end has a key above `end_key`.
    """
    # Walks back to the earliest covering interval, so that the sum need not visit all of them.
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
    sources: Pointer,
    grads: Pointer,
    keys: Pointer,
    order: Pointer,
    offsets: Pointer,
    cells: Pointer,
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
    """Finds the row of `grads` that holds each rank's gradient, or -1 if no interval covers it.

    Normally only the last interval to start covers a rank, and the row is that interval's cell.
    Otherwise the rank lies in a stretch, between two starts or ends, whose ranks are all covered by
    the same intervals. The stretch gets a row after the cells', and its first rank fills that row.
    """
    channels = aligned(channels, ALIGNMENT)
    rank_keys = 2 * rank_count  # the pixels and depth ranks, which sort before the intervals' keys
    # At a rank, these count the sorted keys before the intervals that start, or end, there.
    starts_before, ends_before = offsets + start_base, offsets + end_base
    # `order` names an interval by the place of its start in `keys`. These take that as their index.
    end_keys, start_cells = keys + intervals, cells - rank_keys
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        first = tl.cast(task, tl.int32) * LANES
        ranks, present = first + tl.arange(0, LANES), lanes_left(first, rank_count, LANES)
        opened = tl.load(starts_before + 1 + ranks, mask=present, other=0)
        closed = tl.load(ends_before + 1 + ranks, mask=present, other=0)
        opened = tl.maximum(opened - rank_keys, 0)
        closed = tl.maximum(closed - (rank_keys + intervals), 0)
        latest = tl.load(order + rank_keys + tl.maximum(opened - 1, 0))
        is_alone = (opened - closed == 1) & is_less(end_base + ranks, tl.load(end_keys + latest))
        source = tl.where(is_alone, tl.load(start_cells + latest), cell_count + opened + closed)
        source = tl.where(opened == closed, -1, source)
        tl.store(sources + ranks, source, mask=present)

        has_overlap = tl.max(source, 0) >= cell_count
        for lane in range(tl.where(has_overlap, tl.minimum(rank_count - first, LANES), 0)):
            rank = first + lane
            started = tl.load(starts_before + 1 + rank) - rank_keys
            ended = tl.load(ends_before + 1 + rank) - (rank_keys + intervals)
            earlier = tl.load(starts_before + rank) - rank_keys
            earlier += tl.load(ends_before + rank) - (rank_keys + intervals)
            if (started > ended) & (started + ended > earlier):
                _sum_covering_cells(
                    target=grads + (cell_count + started + ended).to(tl.int64) * channels,
                    grads=grads, end_key=end_base + rank, opened=started, covers=started - ended,
                    by_start=order + rank_keys, end_keys=end_keys, cells=start_cells,
                    channels=channels, ROWS=ROWS, CHANNELS=CHANNELS, NPU=NPU,
                )  # fmt: skip


@jit
def terms_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    dots: Pointer,
    sources_by_pixel: Pointer,
    depths_by_pixel: Pointer,
    grads: Pointer,
    sources: Pointer,
    rows: Pointer,
    pixels: Pointer,
    keys: Pointer,
    order: Pointer,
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
    """Writes the dot product of `grads[sources[i]]` and `rows[pixels[i]]`, or 0 if one is missing.

    To save the host two calls, it also puts the sources and depth ranks in their pixels' order.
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
