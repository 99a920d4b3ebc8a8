"""The sums of crowded squares, which their pixels read in place of the points.

A square is crowded if it has at least `CHUNK` points. It then owns chunk `c` for each sorted point
`c * CHUNK` that it holds, so no table of chunks is needed. Its points are dealt to those chunks in
order, `CHUNK` to each, and the last takes what is left.
"""

import triton.language as tl

from .._runtime.accelerator.index_kernels import is_less
from .._runtime.accelerator.jit import aligned, jit, lanes_left, locate_tile, program_count
from .._runtime.accelerator.kernel_types import Pointer, Scalar, Tile
from .._runtime.accelerator.launch import may_fuse
from .._runtime.accelerator.row_kernels import gather_tile


@jit
def next_chunk(place: Tile, CHUNK_BITS: tl.constexpr) -> Tile:
    """The first chunk of a crowded square whose points begin at `place`."""
    return (place + ((1 << CHUNK_BITS) - 1)) >> CHUNK_BITS


@jit
def _points_of_chunk(
    chunk: Scalar, keys: Pointer, offsets: Pointer, no_square: Scalar, CHUNK_BITS: tl.constexpr
) -> tuple[Scalar, Scalar]:
    """Their range, which is empty unless a crowded square owns the chunk."""
    CHUNK: tl.constexpr = 1 << CHUNK_BITS
    key = tl.load(keys + chunk * CHUNK).to(tl.int32)
    square = tl.where(key < no_square, key, 0)
    start, end = tl.load(offsets + square), tl.load(offsets + square + 1)
    first = start + (chunk - next_chunk(start, CHUNK_BITS)) * CHUNK
    last = tl.where(chunk + 1 == next_chunk(end, CHUNK_BITS), end, first + CHUNK)
    return first, tl.where((key < no_square) & (end - start >= CHUNK), last, first)


@may_fuse
@jit
def chunk_sums_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    chunk_sums: Pointer,
    grad: Pointer,
    rows: Pointer,
    shares: Pointer,
    keys: Pointer,
    offsets: Pointer,
    no_square: tl.int32,
    points: tl.int32,
    groups: tl.int32,
    depth: tl.int32,
    channel_tiles: tl.int32,
    ROWS: tl.constexpr,
    CHANNELS: tl.constexpr,
    ALIGNMENT: tl.constexpr,
    CHUNK_BITS: tl.constexpr,
    NPU: tl.constexpr,
) -> None:
    """A task reads a chunk's rows once, for `chunk_sums` `[chunks, 4, groups * depth]`."""
    depth = aligned(depth, ALIGNMENT)
    channels = groups.to(tl.int64) * depth
    for task in range(tl.program_id(0), tasks, program_count(tasks, tasks_per_program)):
        chunk, group, channel = locate_tile(task, groups, channel_tiles, 1, CHANNELS)
        first, end = _points_of_chunk(chunk.to(tl.int32), keys, offsets, no_square, CHUNK_BITS)
        if first < end:
            column = group * depth + channel
            zeros = tl.zeros((CHANNELS,), chunk_sums.dtype.element_ty)
            upper_left, upper_right, lower_left, lower_right = zeros, zeros, zeros, zeros
            for step in range((end - first + (ROWS - 1)) // ROWS):
                place = first + tl.cast(step, tl.int32) * ROWS
                lanes, present = tl.arange(0, ROWS), lanes_left(place, end, ROWS)
                row = tl.load(rows + place + lanes, mask=present, other=0)
                plane = shares + (group * 4 * points + place)
                share_0 = tl.load(plane + lanes, mask=present, other=0.0)
                share_1 = tl.load(plane + points + lanes, mask=present, other=0.0)
                share_2 = tl.load(plane + 2 * points + lanes, mask=present, other=0.0)
                share_3 = tl.load(plane + 3 * points + lanes, mask=present, other=0.0)
                live = is_less(lanes, end - place)
                tile = gather_tile(grad, row, live, channels, column, CHANNELS, NPU).to(zeros.dtype)
                upper_left += tl.sum(tile * share_0[:, None], 0)
                upper_right += tl.sum(tile * share_1[:, None], 0)
                lower_left += tl.sum(tile * share_2[:, None], 0)
                lower_right += tl.sum(tile * share_3[:, None], 0)

            sums = chunk_sums + (chunk * 4 * channels + column)
            spots, in_group = tl.arange(0, CHANNELS), lanes_left(channel, depth, CHANNELS)
            tl.store(sums + spots, upper_left, mask=in_group)
            tl.store(sums + channels + spots, upper_right, mask=in_group)
            tl.store(sums + 2 * channels + spots, lower_left, mask=in_group)
            tl.store(sums + 3 * channels + spots, lower_right, mask=in_group)
