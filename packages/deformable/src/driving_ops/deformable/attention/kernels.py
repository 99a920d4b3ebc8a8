"""Attention's gather and its points' gradients.

A task has `ROWS` queries of one head, whose points tend to share pixels, and walks their levels and
points. Tasks are ordered by sample and head, so that those running together read the same part of
`value`.
"""

import triton.language as tl

from .._runtime.accelerator.jit import aligned, jit, locate_tile, program_tasks
from .._runtime.accelerator.kernel_types import Pointer, Scalar
from .._runtime.accelerator.launch import may_fuse
from .._runtime.accelerator.row_kernels import row_sums, tile_pointers
from ..bilinear.gather_kernels import corner_shares, find_corners, point_slopes
from ..bilinear.geometry_kernels import in_sum_dtype, read_level
from .lane_kernels import read_corners, read_points, read_query_rows, write_points


@jit
def _locate_task(
    task: Scalar, pixels: Scalar, queries: Scalar, heads: Scalar, row_tiles: Scalar,
    channel_tiles: Scalar, ROWS: tl.constexpr, CHANNELS: tl.constexpr,
) -> tuple[Scalar, Scalar, Scalar, Scalar]:  # fmt: skip
    """A task's first row of `value` and of the result, its queries, and its first channel.

    A row has the channels of one head.
    """
    plane, query, channel = locate_tile(task, row_tiles, channel_tiles, ROWS, CHANNELS)
    sample = (plane.to(tl.int32) // heads).to(tl.int64)
    head = plane - sample * heads
    count = tl.minimum(queries - query, ROWS).to(tl.int32)
    return sample * pixels * heads + head, (sample * queries + query) * heads + head, count, channel


@may_fuse
@jit
def attention_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    result: Pointer,
    value: Pointer,
    shapes: Pointer,
    starts: Pointer,
    locations: Pointer,
    weights: Pointer,
    pixels: tl.int32,
    queries: tl.int32,
    heads: tl.int32,
    levels: tl.int32,
    points: tl.int32,
    depth: tl.int32,
    row_tiles: tl.int32,
    CHANNEL_TILES: tl.constexpr,
    ROWS: tl.constexpr,
    CHANNELS: tl.constexpr,
    ALIGNMENT: tl.constexpr,
    IN_PIXELS: tl.constexpr,
    NPU: tl.constexpr,
) -> None:
    """A task sums one tile of its queries' channels."""
    depth = aligned(depth, ALIGNMENT)
    stride, per_query = heads * depth, heads.to(tl.int64) * levels * points
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        value_row, row, count, channel = _locate_task(
            task, pixels, queries, heads, row_tiles, CHANNEL_TILES, ROWS, CHANNELS
        )
        maps, left = value + (value_row * depth + channel), depth - channel
        total = in_sum_dtype(tl.zeros((ROWS, CHANNELS), tl.float32), value, locations, weights)
        unreadable = 0
        for level in range(levels):
            height, width, start, fits = read_level(shapes, starts, level, pixels)
            unreadable = tl.where(fits, unreadable, points)
            first = (row * levels + level) * points
            for point in range(points):
                x, y, weight = read_points(
                    locations, weights, first + point, per_query, count, ROWS, 1, NPU
                )
                pixel, across, down, counts, has_0, has_1, has_2, has_3 = find_corners(
                    x.to(total.dtype), y.to(total.dtype), height, width, start, IN_PIXELS
                )
                tile_0, tile_1, tile_2, tile_3 = read_corners(
                    maps, pixel, width, has_0, has_1, has_2, has_3, stride, left, CHANNELS, NPU
                )
                weight = tl.where(counts, weight.to(total.dtype), 0.0)
                share_0, share_1, share_2, share_3 = corner_shares(weight, across, down)
                total += share_0[:, None] * tile_0
                total += share_1[:, None] * tile_1
                total += share_2[:, None] * tile_2
                total += share_3[:, None] * tile_3
        targets, mask = tile_pointers(
            result + (row * depth + channel), stride, count, left, ROWS, CHANNELS
        )
        tl.store(targets, total + tl.where(unreadable > 0, float("nan"), 0.0), mask=mask)


@may_fuse
@jit
def attention_point_grads_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    of_locations: Pointer,
    of_weights: Pointer,
    grad: Pointer,
    value: Pointer,
    shapes: Pointer,
    starts: Pointer,
    locations: Pointer,
    weights: Pointer,
    pixels: tl.int32,
    queries: tl.int32,
    heads: tl.int32,
    levels: tl.int32,
    points: tl.int32,
    depth: tl.int32,
    row_tiles: tl.int32,
    CHANNEL_TILES: tl.constexpr,
    ROWS: tl.constexpr,
    POINTS: tl.constexpr,
    CHANNELS: tl.constexpr,
    ALIGNMENT: tl.constexpr,
    IN_PIXELS: tl.constexpr,
    NPU: tl.constexpr,
) -> None:
    """A task walks all its queries' channels, for `POINTS` points of each at a time."""
    depth = aligned(depth, ALIGNMENT)
    stride, per_query = heads * depth, heads.to(tl.int64) * levels * points
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        value_row, row, count, _ = _locate_task(
            task, pixels, queries, heads, row_tiles, 1, ROWS, CHANNELS
        )
        zeros = in_sum_dtype(tl.zeros((ROWS * POINTS,), tl.float32), value, locations, weights)
        for level in range(levels):
            height, width, start, _fits = read_level(shapes, starts, level, pixels)
            first = (row * levels + level) * points
            for point in range(0, points, POINTS):
                x, y, weight = read_points(
                    locations, weights, first + point, per_query, count, ROWS, POINTS, NPU
                )
                pixel, across, down, counts, has_0, has_1, has_2, has_3 = find_corners(
                    x.to(zeros.dtype), y.to(zeros.dtype), height, width, start, IN_PIXELS
                )
                dot_0, dot_1, dot_2, dot_3 = zeros, zeros, zeros, zeros
                for channel in range(0, CHANNEL_TILES * CHANNELS, CHANNELS):
                    maps, left = value + (value_row * depth + channel), depth - channel
                    given = read_query_rows(
                        grad + (row * depth + channel), stride, count, left, ROWS, POINTS, CHANNELS
                    ).to(zeros.dtype)
                    tile_0, tile_1, tile_2, tile_3 = read_corners(
                        maps, pixel, width, has_0, has_1, has_2, has_3, stride, left, CHANNELS, NPU
                    )
                    dot_0 += row_sums(given * tile_0, left, NPU)
                    dot_1 += row_sums(given * tile_1, left, NPU)
                    dot_2 += row_sums(given * tile_2, left, NPU)
                    dot_3 += row_sums(given * tile_3, left, NPU)
                of_weight, of_x, of_y = point_slopes(
                    dot_0, dot_1, dot_2, dot_3, weight.to(zeros.dtype), across, down
                )
                if not IN_PIXELS:
                    of_x, of_y = of_x * width.to(zeros.dtype), of_y * height.to(zeros.dtype)
                write_points(
                    of_locations, of_weights, tl.where(counts, of_x, 0.0),
                    tl.where(counts, of_y, 0.0), tl.where(counts, of_weight, 0.0), first + point,
                    per_query, count, ROWS, POINTS, NPU,
                )  # fmt: skip
