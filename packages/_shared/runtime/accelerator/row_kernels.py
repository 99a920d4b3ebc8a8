"""Kernels behind `rows.py`, and the row reads and tile writes that other kernels build on."""

import triton.language as tl

from .jit import aligned, jit, lanes_left, locate_tile, program_tasks, widen


@jit
def read_rows(
    rows: tl.tensor,
    row: tl.tensor,
    wanted: tl.tensor,
    channels: tl.tensor,
    first_channel: tl.tensor,
    CHANNELS: tl.constexpr,
) -> tl.tensor:
    """`[CHANNELS]` of a scalar `row` or `[n, CHANNELS]` of `n` rows; zero where not `wanted`.

    On the NPU pass a scalar: its compiler drops the mask of a load from a vector of rows.
    """
    start = rows + (tl.where(wanted, row, 0).to(tl.int64) * channels + first_channel)
    mask = tl.expand_dims(wanted, -1) & lanes_left(first_channel, channels, CHANNELS)
    return tl.load(tl.expand_dims(start, -1) + tl.arange(0, CHANNELS), mask=mask, other=0)


@jit
def read_weighted_rows(
    rows: tl.tensor,
    row: tl.tensor,
    found: tl.tensor,
    weights: tl.tensor,
    weight_row: tl.tensor,
    winners: tl.tensor,
    owner: tl.tensor,
    fill: tl.tensor,
    channels: tl.tensor,
    first_channel: tl.tensor,
    CHANNELS: tl.constexpr,
) -> tl.tensor:
    """Widened rows times their weights, zero where `owner` did not win, `fill` if not `found`."""
    values = widen(read_rows(rows, row, found, channels, first_channel, CHANNELS))
    if winners is not None:
        winner = read_rows(winners, row, found, channels, first_channel, CHANNELS)
        values = tl.where(winner == tl.expand_dims(owner, -1), values, 0.0)
    if weights is None:
        weight = tl.where(found, 1.0, fill)
    else:
        weight = tl.where(found, widen(tl.load(weights + tl.where(found, weight_row, 0))), fill)
    return values * tl.expand_dims(weight, -1)


@jit
def tile_pointers(
    start: tl.tensor,
    stride: tl.tensor,
    lines: tl.tensor,
    line_length: tl.tensor,
    LINES: tl.constexpr,
    LENGTH: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor]:
    """Pointers and mask of the first `[LINES, LENGTH]` of `lines` contiguous runs."""
    line_starts = tl.arange(0, LINES).to(tl.int64) * stride
    pointers = start + line_starts[:, None] + tl.arange(0, LENGTH)[None, :]
    mask = lanes_left(0, lines, LINES)[:, None] & lanes_left(0, line_length, LENGTH)[None, :]
    return pointers, mask


@jit
def gather_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    result: tl.tensor,
    rows: tl.tensor,
    index: tl.tensor,
    scales: tl.tensor,
    winners: tl.tensor,
    fill: tl.float32,
    count: tl.int32,
    row_count: tl.int32,
    channels: tl.int32,
    row_tiles: tl.int32,
    channel_tiles: tl.int32,
    ROWS: tl.constexpr,
    CHANNELS: tl.constexpr,
    ALIGNMENT: tl.constexpr,
    BY_ROW: tl.constexpr,
) -> None:
    channels = aligned(channels, ALIGNMENT)
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        _, first, first_channel = locate_tile(task, row_tiles, channel_tiles, ROWS, CHANNELS)
        for step in range(tl.minimum(count - first, ROWS if BY_ROW else 1).to(tl.int32)):
            start = result + ((first + step) * channels + first_channel)
            if BY_ROW:
                owner = first.to(tl.int32) + step
                row = tl.load(index + owner)
                targets = start + tl.arange(0, CHANNELS)
                mask = lanes_left(first_channel, channels, CHANNELS)
            else:
                owner = first.to(tl.int32) + tl.arange(0, ROWS)
                row = tl.load(index + owner, mask=lanes_left(first, count, ROWS), other=-1)
                targets, mask = tile_pointers(
                    start, channels, count - first, channels - first_channel, ROWS, CHANNELS
                )
            found = (row >= 0) & (row < row_count)
            values = read_weighted_rows(
                rows, row, found, scales, row, winners, owner, fill,
                channels, first_channel, CHANNELS,
            )  # fmt: skip
            tl.store(targets, values, mask=mask)


@jit
def transpose_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    result: tl.tensor,
    features: tl.tensor,
    rows: tl.int32,
    channels: tl.int32,
    row_tiles: tl.int32,
    channel_tiles: tl.int32,
    ROWS: tl.constexpr,
    CHANNELS: tl.constexpr,
    ALIGNMENT: tl.constexpr,
    TO_FIRST: tl.constexpr,
) -> None:
    channels = aligned(channels, ALIGNMENT)
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        batch, row, channel = locate_tile(task, row_tiles, channel_tiles, ROWS, CHANNELS)
        last_start = (features if TO_FIRST else result) + (batch * rows + row) * channels + channel
        first_start = (result if TO_FIRST else features) + (batch * channels + channel) * rows + row
        channels_last, last_mask = tile_pointers(
            last_start, channels, rows - row, channels - channel, ROWS, CHANNELS
        )
        channels_first, first_mask = tile_pointers(
            first_start, rows, channels - channel, rows - row, CHANNELS, ROWS
        )
        if TO_FIRST:
            tile = tl.load(channels_last, mask=last_mask)
            tl.store(channels_first, tl.trans(widen(tile), 1, 0), mask=first_mask)
        else:
            tile = tl.load(channels_first, mask=first_mask)
            tl.store(channels_last, tl.trans(widen(tile), 1, 0), mask=last_mask)
