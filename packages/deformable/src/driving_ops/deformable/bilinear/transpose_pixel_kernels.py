"""Each pixel's sum over the four squares around it. `transpose.py` explains the terms.

A term is what one point, or one chunk, sends a pixel. The pixels of a tile advance together, by
`STEPS` terms a turn: lane `step * PIXELS + pixel` looks up one of them. A pixel walks its four
squares as one list, since such lists differ less in length than single squares do.
"""

import triton.language as tl

from .._runtime.accelerator.index_kernels import clamp_index, is_at_least, is_less
from .._runtime.accelerator.jit import (
    aligned,
    jit,
    lanes_left,
    locate_tile,
    program_count,
    quotient,
)
from .._runtime.accelerator.kernel_types import OptionalPointer, Pointer, Scalar, Tile
from .._runtime.accelerator.launch import may_fuse
from .._runtime.accelerator.row_kernels import gather_tile, tile_pointers
from .geometry_kernels import read_level
from .transpose_chunk_kernels import next_chunk


@jit
def covering_levels_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    pixel_tiles: tl.int32,
    covers: Pointer,
    shapes: Pointer,
    starts: Pointer,
    levels: tl.int32,
    pixels: tl.int32,
    PIXELS: tl.constexpr,
    LANES: tl.constexpr,
) -> None:
    """`covers` `[2, pixel_tiles]` gets a range of levels that has all those which reach a tile."""
    for task in range(tl.program_id(0), tasks, program_count(tasks, tasks_per_program)):
        first_tile = tl.cast(task, tl.int32) * LANES
        tile = first_tile + tl.arange(0, LANES)
        lowest, end = tl.zeros_like(tile) + levels, tl.zeros_like(tile)
        for each in range(levels):
            level = tl.cast(each, tl.int32)
            height, width, start, _fits = read_level(shapes, starts, level, pixels)
            tiles = (start + height * width + (PIXELS - 1)) // PIXELS - start // PIXELS
            _, reaches = clamp_index(tile - start // PIXELS, tiles)
            lowest = tl.minimum(lowest, tl.where(reaches, level, levels))
            end = tl.where(reaches, level + 1, end)
        present = lanes_left(first_tile, pixel_tiles, LANES)
        tl.store(covers + tile, lowest, mask=present)
        tl.store(covers + pixel_tiles + tile, end, mask=present)


@jit
def _terms_of_square(
    start: Tile, end: Tile, on_level: Tile, CROWDED: tl.constexpr, CHUNK_BITS: tl.constexpr
) -> tuple[Tile, Tile]:
    """The first and the number of a square's chunks if `CROWDED`, and otherwise of its points.

    A square has terms of one kind only.
    """
    count = tl.where(on_level, end - start, 0)
    is_sparse = (count >> CHUNK_BITS) == 0
    if CROWDED:
        start = next_chunk(start, CHUNK_BITS)
        count = tl.where(is_sparse, 0, next_chunk(end, CHUNK_BITS) - start)
    else:
        count = tl.where(is_sparse, count, 0)
    return start, count


@jit
def _sum_four_squares(
    zeros: Tile,
    above_0: Tile,
    above_1: Tile,
    above_2: Tile,
    below_0: Tile,
    below_1: Tile,
    below_2: Tile,
    on_level: Tile,
    table: Pointer,
    rows: OptionalPointer,
    shares: OptionalPointer,
    points: Scalar,
    channels: Scalar,
    column: Scalar,
    CHUNK_BITS: tl.constexpr,
    NPU: tl.constexpr,
) -> Tile:
    """What the sparse squares send each pixel; or without `rows`, what the crowded ones do.

    `table` is the gradient, or the chunks' sums. `above_*` are the three offsets around the two
    squares above a pixel, and `below_*` those around the two below it.
    """
    CROWDED: tl.constexpr = rows is None
    PIXELS: tl.constexpr = zeros.shape[0]
    CHANNELS: tl.constexpr = zeros.shape[1]
    STEPS: tl.constexpr = on_level.shape[0] // PIXELS
    # A pixel is the upper left corner, which is corner 0, of the square to its lower right.
    first_0, count_0 = _terms_of_square(below_1, below_2, on_level, CROWDED, CHUNK_BITS)
    first_1, count_1 = _terms_of_square(below_0, below_1, on_level, CROWDED, CHUNK_BITS)
    first_2, count_2 = _terms_of_square(above_1, above_2, on_level, CROWDED, CHUNK_BITS)
    first_3, count_3 = _terms_of_square(above_0, above_1, on_level, CROWDED, CHUNK_BITS)
    end_1 = count_0 + count_1
    end_2 = end_1 + count_2
    length = end_2 + count_3
    # A term is 4 x its point or chunk, plus its corner. These plus 4 x the step give it.
    term_0, term_1 = 4 * first_0, 4 * (first_1 - count_0) + 1
    term_2, term_3 = 4 * (first_2 - end_1) + 2, 4 * (first_3 - end_2) + 3

    sums, first_step = zeros, quotient(tl.arange(0, STEPS * PIXELS), PIXELS)
    for turn in range((tl.max(length, 0) + (STEPS - 1)) // STEPS):
        step = first_step + tl.cast(turn, tl.int32) * STEPS
        term = tl.where(is_at_least(step, end_2), term_3, term_2)
        term = tl.where(is_at_least(step, end_1), term, term_1)
        term = tl.where(is_at_least(step, count_0), term, term_0)
        live = is_less(step, length)
        term = tl.where(live, term + 4 * step, 0)
        if CROWDED:
            tile = gather_tile(table, term, live, channels, column, CHANNELS, NPU)
        else:
            row = tl.load(rows + (term >> 2))
            share = tl.load(shares + tl.where(live, (term & 3) * points + (term >> 2), 0))
            tile = gather_tile(table, row, live, channels, column, CHANNELS, NPU)
            tile = tile.to(sums.dtype) * tl.where(live, share, 0.0)[:, None]
        if STEPS > 1:
            tile = tl.sum(tl.reshape(tile, (STEPS, PIXELS, CHANNELS)), 0)
        sums += tile
    return sums


@may_fuse
@jit
def pixel_sums_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    result: Pointer,
    grad: Pointer,
    rows: Pointer,
    shares: Pointer,
    chunk_sums: Pointer,
    offsets: Pointer,
    covers: Pointer,
    shapes: Pointer,
    starts: Pointer,
    points: tl.int32,
    heads: tl.int32,
    levels: tl.int32,
    pixels: tl.int32,
    map_keys: tl.int32,
    groups: tl.int32,
    depth: tl.int32,
    pixel_tiles: tl.int32,
    channel_tiles: tl.int32,
    PIXELS: tl.constexpr,
    STEPS: tl.constexpr,
    CHANNELS: tl.constexpr,
    ALIGNMENT: tl.constexpr,
    CHUNK_BITS: tl.constexpr,
    NPU: tl.constexpr,
) -> None:
    """A task sums a tile of one head's pixels on chip, and writes it once."""
    depth = aligned(depth, ALIGNMENT)
    channels = groups.to(tl.int64) * depth
    for task in range(tl.program_id(0), tasks, program_count(tasks, tasks_per_program)):
        place, group, channel = locate_tile(task, groups, channel_tiles, 1, CHANNELS)
        head, tile = place.to(tl.int32) // pixel_tiles, place.to(tl.int32) % pixel_tiles
        first, column = tile * PIXELS, group * depth + channel
        zeros = tl.zeros((PIXELS, CHANNELS), chunk_sums.dtype.element_ty)
        total, own = zeros, first + (tl.arange(0, STEPS * PIXELS) & (PIXELS - 1))
        for each in range(tl.load(covers + tile), tl.load(covers + pixel_tiles + tile)):
            level = tl.cast(each, tl.int32)
            height, width, start, _fits = read_level(shapes, starts, level, pixels)
            pixel, on_level = clamp_index(own - start, height * width)
            # Without the `where`, the NPU would divide again for each element that it gathers.
            square = tl.where(on_level, pixel + quotient(pixel, tl.maximum(width, 1)), 0)
            above = offsets + (head * levels + level) * map_keys
            below = above + (width + 1)
            above_0, below_0 = tl.load(above + square), tl.load(below + square)
            above_1, below_1 = tl.load(above + 1 + square), tl.load(below + 1 + square)
            above_2, below_2 = tl.load(above + 2 + square), tl.load(below + 2 + square)
            total += _sum_four_squares(
                zeros, above_0, above_1, above_2, below_0, below_1, below_2, on_level,
                table=grad, rows=rows, shares=shares + group * 4 * points, points=points,
                channels=channels, column=column, CHUNK_BITS=CHUNK_BITS, NPU=NPU,
            ) + _sum_four_squares(
                zeros, above_0, above_1, above_2, below_0, below_1, below_2, on_level,
                table=chunk_sums, rows=None, shares=None, points=points,
                channels=channels, column=column, CHUNK_BITS=CHUNK_BITS, NPU=NPU,
            )  # fmt: skip

        first_row = ((head // heads).to(tl.int64) * pixels + first) * heads + head % heads
        spots, mask = tile_pointers(
            result + (first_row * channels + column), heads * channels,
            pixels - first, depth - channel, PIXELS, CHANNELS,
        )  # fmt: skip
        tl.store(spots, total, mask=mask)
