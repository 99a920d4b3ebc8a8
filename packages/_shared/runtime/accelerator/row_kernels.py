"""Kernels behind `rows.py`, and the row reads and tile writes that other kernels build on."""

import triton.language as tl

from .index_kernels import clamp_index, is_less
from .jit import aligned, divide, jit, lanes_left, locate_tile, program_tasks, widen

# Only triton-ascend has these, and 3.2.1 moved them.
try:
    from triton.language.extra.cann.extension import extract_slice as _extract_slice
    from triton.language.extra.cann.extension import insert_slice as _insert_slice
except ImportError:
    _extract_slice = getattr(tl, "extract_slice", None)
    _insert_slice = getattr(tl, "insert_slice", None)


@jit
def gather_tile(
    rows: tl.tensor,
    row: tl.tensor,
    wanted: tl.tensor,
    channels: tl.tensor,
    first_channel: tl.tensor,
    CHANNELS: tl.constexpr,
    NPU: tl.constexpr,
) -> tl.tensor:
    """Widened `[n, CHANNELS]` of `n` rows that all exist; zero where not `wanted`.

    The NPU reads with no mask, so that it starts all the copies before it waits for any. `rows`
    must be `gatherable`, and what lies past the last channel is arbitrary.
    """
    pointers = rows + first_channel + row.to(tl.int64)[:, None] * channels
    pointers += tl.arange(0, CHANNELS)[None, :]
    if NPU:
        tile = tl.load(pointers)
    else:
        mask = wanted[:, None] & lanes_left(first_channel, channels, CHANNELS)[None, :]
        tile = tl.load(pointers, mask=mask, other=0)
    if rows.dtype.element_ty.is_floating():
        tile = widen(tile)
    if NPU:
        tile = tl.where(wanted[:, None], tile, 0)
    return tile


@jit
def gather_won_tile(
    rows: tl.tensor,
    row: tl.tensor,
    wanted: tl.tensor,
    winners: tl.tensor,
    owner: tl.tensor,
    channels: tl.tensor,
    first_channel: tl.tensor,
    CHANNELS: tl.constexpr,
    NPU: tl.constexpr,
) -> tl.tensor:
    """`gather_tile`, and zero also where `winners`, if given, does not name the row's `owner`."""
    tile = gather_tile(rows, row, wanted, channels, first_channel, CHANNELS, NPU)
    if winners is not None:
        winner = gather_tile(winners, row, wanted, channels, first_channel, CHANNELS, NPU)
        tile = tl.where(winner == tl.expand_dims(owner, -1), tile, 0.0)
    return tile


@jit
def row_sums(tile: tl.tensor, width: tl.tensor, NPU: tl.constexpr) -> tl.tensor:
    """Sums along the rows of a gathered `tile`, of which only `width` channels count."""
    if NPU:
        in_row = is_less(tl.arange(0, tile.shape[1]), width.to(tl.int32))
        tile = tl.where(in_row[None, :], tile, 0.0)
    return tl.sum(tile, 1)


@jit
def put_row(tile: tl.tensor, lane: tl.tensor, row: tl.tensor, NPU: tl.constexpr) -> tl.tensor:
    """`tile` with `row` in place of its row `lane`. The NPU touches no other row."""
    if NPU:
        tile = _insert_slice(tile, row[None, :], [lane, lane * 0], [1, row.shape[0]], [1, 1])
    else:
        tile = tl.where(tl.arange(0, tile.shape[0])[:, None] == lane, row[None, :], tile)
    return tile


@jit
def take_row(tile: tl.tensor, lane: tl.tensor) -> tl.tensor:
    """Row `lane` of `tile`. For the NPU only."""
    LENGTH: tl.constexpr = tile.shape[1]
    return _extract_slice(tile, [lane, lane * 0], [1, LENGTH], [1, 1]).reshape(LENGTH)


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
    mean_of: tl.tensor,
    winners: tl.tensor,
    fill: tl.float32,
    dropped: tl.float32,
    count: tl.int32,
    row_count: tl.int32,
    channels: tl.int32,
    row_tiles: tl.int32,
    channel_tiles: tl.int32,
    ROWS: tl.constexpr,
    CHANNELS: tl.constexpr,
    ALIGNMENT: tl.constexpr,
    NPU: tl.constexpr,
) -> None:
    channels = aligned(channels, ALIGNMENT)
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        _, first, channel = locate_tile(task, row_tiles, channel_tiles, ROWS, CHANNELS)
        lanes = tl.arange(0, ROWS)
        row = tl.load(index + first + lanes, mask=lanes_left(first, count, ROWS), other=-1)
        missing = tl.where(row == -1, dropped, fill)
        row, found = clamp_index(row, row_count)
        tile = gather_won_tile(
            rows, row, found, winners, first.to(tl.int32) + lanes, channels, channel, CHANNELS, NPU
        )
        scale = 1.0 if scales is None else widen(tl.load(scales + row))
        tile *= tl.where(found, scale, missing)[:, None]
        if mean_of is not None:
            length = tl.load(mean_of + tl.minimum(row_count, 1) + row) - tl.load(mean_of + row)
            tile = divide(tile, tl.maximum(length, 1)[:, None])
        start = result + (first * channels + channel)
        targets, mask = tile_pointers(
            start, channels, count - first, channels - channel, ROWS, CHANNELS
        )
        tl.store(targets, tile, mask=mask)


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
    LINE_ALIGNMENT: tl.constexpr,
) -> None:
    channels, rows = aligned(channels, ALIGNMENT), aligned(rows, LINE_ALIGNMENT)
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        batch, row, channel = locate_tile(task, row_tiles, channel_tiles, ROWS, CHANNELS)
        start = features + (batch * channels + channel) * rows + row
        lines, mask = tile_pointers(start, rows, channels - channel, rows - row, CHANNELS, ROWS)
        tile = tl.trans(widen(tl.load(lines, mask=mask)), 1, 0)
        start = result + (batch * rows + row) * channels + channel
        spots, mask = tile_pointers(start, channels, rows - row, channels - channel, ROWS, CHANNELS)
        tl.store(spots, tile, mask=mask)
