"""The kernels before and after the sort by square. `transpose.py` explains the terms.

Point `k * count + i` is location `i` on level `k` of its view. The squares of a map of
`height` x `width` pixels are numbered by lines, and there are `(height + 1) * (width + 1)`: each
pixel is the lower right corner of the square with its own line and column.
"""

import triton.language as tl

from .._runtime.accelerator.index_kernels import write_offsets
from .._runtime.accelerator.jit import jit, lanes_left, program_count, quotient
from .._runtime.accelerator.kernel_types import Pointer, Scalar, Tile
from .._runtime.accelerator.table_kernels import open_table, read_column
from .gather_kernels import corner_shares
from .geometry_kernels import is_seen, locate_on_axis, read_level


@jit
def _remainder(dividend: Tile, divisor: Scalar) -> Tile:
    return dividend - quotient(dividend, divisor) * divisor


@jit
def _level_sizes(
    level: Tile, shapes: Pointer, starts: Pointer, levels: Scalar, pixels: Scalar
) -> tuple[Tile, Tile]:
    """Each lane's height and width. Levels are few, so this costs less than gathering them."""
    heights, widths = tl.zeros_like(level), tl.zeros_like(level)
    for each in range(levels):
        number = tl.cast(each, tl.int32)
        height, width, _start, _fits = read_level(shapes, starts, number, pixels)
        heights = tl.where(level == number, height, heights)
        widths = tl.where(level == number, width, widths)
    return heights, widths


@jit
def square_keys_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    keys: Pointer,
    locations: Pointer,
    shapes: Pointer,
    starts: Pointer,
    count: tl.int32,
    tiles: tl.int32,
    sample_rows: tl.int32,
    heads: tl.int32,
    row_locations: tl.int32,
    views: tl.int32,
    run: tl.int32,
    view_levels: tl.int32,
    pixels: tl.int32,
    map_keys: tl.int32,
    no_square: tl.int32,
    LANES: tl.constexpr,
    IN_PIXELS: tl.constexpr,
    SEEN_ONLY: tl.constexpr,
    DOUBLE: tl.constexpr,
    NPU: tl.constexpr,
) -> None:
    """A task finds the squares of a tile of locations, on one level of their views."""
    levels = views * view_levels
    for task in range(tl.program_id(0), tasks, program_count(tasks, tasks_per_program)):
        view_level = tl.cast(task, tl.int32) // tiles
        first = tl.cast(task, tl.int32) % tiles * LANES
        location = first + tl.arange(0, LANES)
        table = open_table(locations + 2 * first, 2, count - first, 2, LANES, NPU)
        x = read_column(table, 0, NPU).to(tl.float64 if DOUBLE else tl.float32)
        y = read_column(table, 1, NPU).to(x.dtype)

        level = _remainder(quotient(location, run), views) * view_levels + view_level
        height, width = _level_sizes(level, shapes, starts, levels, pixels)
        column, _across, has_left, has_right = locate_on_axis(x, width, IN_PIXELS)
        line, _down, has_upper, has_lower = locate_on_axis(y, height, IN_PIXELS)
        counts = (has_left | has_right) & (has_upper | has_lower)
        if SEEN_ONLY:
            counts &= is_seen(x, y)

        row = quotient(location, row_locations)
        head = quotient(row, sample_rows) * heads + _remainder(row, heads)
        key = (head * levels + level) * map_keys + (line + 1) * (width + 1) + (column + 1)
        present = lanes_left(first, count, LANES)
        tl.store(keys + view_level * count + location, tl.where(counts, key, no_square), present)


@jit
def square_offsets_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    offsets: Pointer,
    keys: Pointer,
    shapes: Pointer,
    starts: Pointer,
    points: tl.int32,
    levels: tl.int32,
    pixels: tl.int32,
    maps: tl.int32,
    map_keys: tl.int32,
    LANES: tl.constexpr,
    NPU: tl.constexpr,
) -> None:
    """A task finds where a tile of squares begin among the sorted `keys`.

    Most of a map's keys name no square. Past the end of its last square, nothing is written.
    """
    for task in range(tl.program_id(0), tasks, program_count(tasks, tasks_per_program)):
        tile, map_ = tl.cast(task, tl.int32) // maps, tl.cast(task, tl.int32) % maps
        height, width, _start, _fits = read_level(shapes, starts, map_ % levels, pixels)
        if tile * LANES <= (height + 1) * (width + 1):
            write_offsets(
                offsets, map_ * (map_keys // LANES) + tile, keys, key_count=points,
                groups=maps * map_keys, run_offsets=None, items=points, LANES=LANES, NPU=NPU,
            )  # fmt: skip


@jit
def corner_shares_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    rows: Pointer,
    shares: Pointer,
    keys: Pointer,
    order: Pointer,
    locations: Pointer,
    weights: Pointer,
    shapes: Pointer,
    starts: Pointer,
    points: tl.int32,
    row_locations: tl.int32,
    levels: tl.int32,
    view_levels: tl.int32,
    groups: tl.int32,
    pixels: tl.int32,
    map_keys: tl.int32,
    no_square: tl.int32,
    LANES: tl.constexpr,
    IN_PIXELS: tl.constexpr,
) -> None:
    """A task writes the `rows` and the `shares` `[groups, 4, points]` of a tile of sorted points.

    Points that lie in no square come last, and tiles of only those are skipped.
    """
    count = points // view_levels
    for task in range(tl.program_id(0), tasks, program_count(tasks, tasks_per_program)):
        first = tl.cast(task, tl.int32) * LANES
        if tl.load(keys + first).to(tl.int32) < no_square:
            places, present = first + tl.arange(0, LANES), lanes_left(first, points, LANES)
            point = tl.load(order + places, mask=present, other=0).to(tl.int32)
            view_level = quotient(point, count)
            key = tl.load(keys + places, mask=present, other=0).to(tl.int32)
            # Without `where`, the NPU would divide again for each element that it gathers.
            counts = key != no_square
            location = tl.where(counts, point - view_level * count, 0)
            weight_row = tl.where(counts, location * view_levels + view_level, 0)
            tl.store(rows + places, quotient(location, row_locations), mask=present)

            level = _remainder(quotient(key, map_keys), levels)
            height, width = _level_sizes(level, shapes, starts, levels, pixels)
            x = tl.load(locations + 2 * location).to(shares.dtype.element_ty)
            y = tl.load(locations + 2 * location + 1).to(x.dtype)
            _column, across, _has_left, _has_right = locate_on_axis(x, width, IN_PIXELS)
            _line, down, _has_upper, _has_lower = locate_on_axis(y, height, IN_PIXELS)

            for group in range(groups):
                weight = tl.load(weights + group + weight_row.to(tl.int64) * groups).to(x.dtype)
                share_0, share_1, share_2, share_3 = corner_shares(weight, across, down)
                plane = shares + tl.cast(group, tl.int64) * 4 * points
                tl.store(plane + places, share_0, mask=present)
                tl.store(plane + points + places, share_1, mask=present)
                tl.store(plane + 2 * points + places, share_2, mask=present)
                tl.store(plane + 3 * points + places, share_3, mask=present)
