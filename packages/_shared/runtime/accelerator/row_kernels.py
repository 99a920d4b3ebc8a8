"""Kernels behind `rows.py`, and the row reads and tile writes that other kernels build on."""

import triton.language as tl

from .index_kernels import clamp_index, is_less
from .jit import aligned, divide, jit, lanes_left, locate_tile, program_tasks, widen
from .kernel_types import OptionalPointer, Pointer, Pointers, Scalar, Tile

# Only triton-ascend has these: in `triton.language` in 3.2.0, and in an extension after that.
try:
    from triton.language.extra.cann.extension import extract_slice as _extract_slice
    from triton.language.extra.cann.extension import insert_slice as _insert_slice
except ImportError:
    _extract_slice = getattr(tl, "extract_slice", None)
    _insert_slice = getattr(tl, "insert_slice", None)


@jit
def gather_raw_tile(
    rows: Pointer,
    row: Tile,
    wanted: Tile,
    channels: Scalar,
    first_channel: Scalar,
    CHANNELS: tl.constexpr,
    NPU: tl.constexpr,
) -> Tile:
    """`rows[row]`, widened: `CHANNELS` values from `first_channel`, arbitrary if not `wanted`.

    The NPU reads with no mask, so that it starts all the copies before it waits for any. So every
    `row` must exist, wanted or not, `rows` must be `gatherable`, and the columns past the last
    channel hold arbitrary values.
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
    return tile


@jit
def gather_tile(
    rows: Pointer,
    row: Tile,
    wanted: Tile,
    channels: Scalar,
    first_channel: Scalar,
    CHANNELS: tl.constexpr,
    NPU: tl.constexpr,
) -> Tile:
    """`gather_raw_tile` with zeros in the rows that are not `wanted`."""
    tile = gather_raw_tile(rows, row, wanted, channels, first_channel, CHANNELS, NPU)
    if NPU:
        tile = tl.where(wanted[:, None], tile, 0)
    return tile


@jit
def gather_won_tile(
    rows: Pointer,
    row: Tile,
    wanted: Tile,
    winners: OptionalPointer,
    owner: Tile,
    channels: Scalar,
    first_channel: Scalar,
    CHANNELS: tl.constexpr,
    NPU: tl.constexpr,
) -> Tile:
    """`gather_tile` for the gradient of a maximum: zero where `winners[row]` is not `owner`."""
    if winners is None:
        tile = gather_tile(rows, row, wanted, channels, first_channel, CHANNELS, NPU)
    else:
        tile = gather_raw_tile(rows, row, wanted, channels, first_channel, CHANNELS, NPU)
        winner = gather_raw_tile(winners, row, wanted, channels, first_channel, CHANNELS, NPU)
        # No winner is below -2, so this one comparison also clears the rows that are not wanted.
        tile = tl.where(winner == tl.where(wanted, owner, -3)[:, None], tile, 0.0)
    return tile


@jit
def row_sums(tile: Tile, width: Scalar, NPU: tl.constexpr) -> Tile:
    """Sums along the rows of a gathered `tile`, of which only `width` channels count."""
    if NPU:
        in_row = is_less(tl.arange(0, tile.shape[1]), width.to(tl.int32))
        tile = tl.where(in_row[None, :], tile, 0.0)
    return tl.sum(tile, 1)


@jit
def put_row(tile: Tile, lane: Scalar, row: Tile, NPU: tl.constexpr) -> Tile:
    """`tile` with `row` in place of its row `lane`. The NPU touches no other row."""
    if NPU:
        tile = _insert_slice(tile, row[None, :], [lane, lane * 0], [1, row.shape[0]], [1, 1])
    else:
        tile = tl.where(tl.arange(0, tile.shape[0])[:, None] == lane, row[None, :], tile)
    return tile


@jit
def take_row(tile: Tile, lane: Scalar) -> Tile:
    """Row `lane` of `tile`. For the NPU only."""
    LENGTH: tl.constexpr = tile.shape[1]
    return _extract_slice(tile, [lane, lane * 0], [1, LENGTH], [1, 1]).reshape(LENGTH)


@jit
def tile_pointers(
    start: Pointer,
    stride: Scalar,
    lines: Scalar,
    line_length: Scalar,
    LINES: tl.constexpr,
    LENGTH: tl.constexpr,
) -> tuple[Pointers, Tile]:
    """Pointers to a `[LINES, LENGTH]` tile whose lines are `stride` apart, and its mask.

    The mask keeps the first `lines` lines, and `line_length` elements of each. If `start` is an
    offset, the result holds offsets, which can serve several tensors of one shape.
    """
    line_starts = tl.arange(0, LINES).to(tl.int64) * stride
    pointers = start + line_starts[:, None] + tl.arange(0, LENGTH)[None, :]
    mask = lanes_left(0, lines, LINES)[:, None] & lanes_left(0, line_length, LENGTH)[None, :]
    return pointers, mask


@jit
def gather_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    result: Pointer,
    rows: Pointer,
    index: Pointer,
    mean_of: OptionalPointer,
    winners: OptionalPointer,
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
    """A task gathers one tile of the result. `gather_rows` describes the arguments."""
    channels = aligned(channels, ALIGNMENT)
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        _, first, channel = locate_tile(task, row_tiles, channel_tiles, ROWS, CHANNELS)
        lanes = tl.arange(0, ROWS)
        row = tl.load(index + first + lanes, mask=lanes_left(first, count, ROWS), other=-1)
        missing = tl.where(row == -1, dropped, fill)
        row, found = clamp_index(row, row_count)
        tile = gather_won_tile(
            rows, row, wanted=found, winners=winners, owner=first.to(tl.int32) + lanes,
            channels=channels, first_channel=channel, CHANNELS=CHANNELS, NPU=NPU,
        )  # fmt: skip
        tile *= tl.where(found, 1.0, missing)[:, None]
        if mean_of is not None:
            # With no segments there is one offset, and no second one to read.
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
    result: Pointer,
    features: Pointer,
    rows: tl.int32,
    channels: tl.int32,
    row_tiles: tl.int32,
    channel_tiles: tl.int32,
    ROWS: tl.constexpr,
    CHANNELS: tl.constexpr,
    ALIGNMENT: tl.constexpr,
    LINE_ALIGNMENT: tl.constexpr,
) -> None:
    """A task moves one tile of `[B, channels, rows]` features to `[B, rows, channels]`."""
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
