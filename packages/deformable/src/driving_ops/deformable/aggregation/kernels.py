"""Aggregation's gather and its points' gradients.

A task walks a part of one anchor's views. For a view that is not seen, its loop over the levels
has no turns, so that it reads neither pixels nor weights. On a level where a view does not count,
it reads no groups of the weights or the gradient, and so gets zeros: ascendnpu-ir 1.1.0 would
miscompile a `where` between tiles whose condition is a scalar.
"""

import triton.language as tl

from .._runtime.accelerator.jit import aligned, jit, lanes_left, program_tasks
from .._runtime.accelerator.kernel_types import Pointer
from .._runtime.accelerator.launch import may_fuse
from .._runtime.accelerator.row_kernels import tile_pointers
from ..bilinear.gather_kernels import corner_shares, find_corners, point_slopes
from ..bilinear.geometry_kernels import in_sum_dtype, is_seen, read_level
from .view_kernels import locate_part, read_corners, read_groups, read_weights


@may_fuse
@jit
def aggregation_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    sums: Pointer,
    features: Pointer,
    shapes: Pointer,
    starts: Pointer,
    locations: Pointer,
    weights: Pointer,
    pixels: tl.int32,
    anchors: tl.int32,
    views: tl.int32,
    cameras: tl.int32,
    levels: tl.int32,
    groups: tl.int32,
    depth: tl.int32,
    parts: tl.int32,
    part_views: tl.int32,
    GROUP_TILES: tl.constexpr,
    CHANNEL_TILES: tl.constexpr,
    GROUPS: tl.constexpr,
    CHANNELS: tl.constexpr,
    ALIGNMENT: tl.constexpr,
    LEVELS: tl.constexpr,
) -> None:
    """A task writes one tile of a part's row of `sums`. `LEVELS` divides `levels`."""
    depth = aligned(depth, ALIGNMENT)
    stride = groups * depth
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        part = tl.cast(task, tl.int32) // (GROUP_TILES * CHANNEL_TILES)
        group = tl.cast(task, tl.int32) // CHANNEL_TILES % GROUP_TILES * GROUPS
        channel = tl.cast(task, tl.int32) % CHANNEL_TILES * CHANNELS
        sample, anchor, first_view, end_view = locate_part(part, parts, part_views, anchors, views)
        maps = features + (sample * pixels * stride + group * depth + channel)
        groups_left, left = groups - group, depth - channel
        total = in_sum_dtype(tl.zeros((GROUPS, CHANNELS), tl.float32), features, locations, weights)
        unreadable = 0
        for own_view in range(first_view, end_view):
            view = anchor * views + own_view
            x = tl.load(locations + 2 * view).to(total.dtype)
            y = tl.load(locations + 2 * view + 1).to(total.dtype)
            for first_level in range(0, tl.where(is_seen(x, y), levels, 0), LEVELS):
                camera = tl.cast(own_view, tl.int32) % cameras
                for step in tl.static_range(LEVELS):
                    level = first_level + step
                    height, width, start, fits = read_level(
                        shapes, starts, camera * levels + level, pixels
                    )
                    unreadable = tl.where(fits, unreadable, 1)
                    pixel, across, down, counts, has_0, has_1, has_2, has_3 = find_corners(
                        x, y, height, width, start, False
                    )
                    first_weight = (view * levels + level) * groups + group
                    counted = tl.where(counts, groups_left, 0)
                    weight = read_weights(weights + first_weight, counted, GROUPS)
                    tile_0, tile_1, tile_2, tile_3 = read_corners(
                        maps, pixel, width, has_0, has_1, has_2, has_3, stride, depth,
                        groups_left, left, GROUPS, CHANNELS,
                    )  # fmt: skip
                    share_0, share_1, share_2, share_3 = corner_shares(
                        weight.to(total.dtype), across, down
                    )
                    total += share_0[:, None] * tile_0
                    total += share_1[:, None] * tile_1
                    total += share_2[:, None] * tile_2
                    total += share_3[:, None] * tile_3
        own_sums = sums + (part.to(tl.int64) * stride + group * depth + channel)
        targets, mask = tile_pointers(own_sums, depth, groups_left, left, GROUPS, CHANNELS)
        tl.store(targets, total + tl.where(unreadable > 0, float("nan"), 0.0), mask=mask)


@may_fuse
@jit
def aggregation_point_grads_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    of_locations: Pointer,
    of_weights: Pointer,
    grad: Pointer,
    features: Pointer,
    shapes: Pointer,
    starts: Pointer,
    locations: Pointer,
    weights: Pointer,
    pixels: tl.int32,
    anchors: tl.int32,
    views: tl.int32,
    cameras: tl.int32,
    levels: tl.int32,
    groups: tl.int32,
    depth: tl.int32,
    parts: tl.int32,
    part_views: tl.int32,
    GROUP_TILES: tl.constexpr,
    CHANNEL_TILES: tl.constexpr,
    GROUPS: tl.constexpr,
    CHANNELS: tl.constexpr,
    ALIGNMENT: tl.constexpr,
) -> None:
    """A task is a part. It writes the gradients of the views that are seen, and no others."""
    depth = aligned(depth, ALIGNMENT)
    stride = groups * depth
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        part = tl.cast(task, tl.int32)
        sample, anchor, first_view, end_view = locate_part(part, parts, part_views, anchors, views)
        maps, own_grad = features + sample * pixels * stride, grad + anchor * stride
        zeros = in_sum_dtype(tl.zeros((GROUPS,), tl.float32), features, locations, weights)
        for own_view in range(first_view, end_view):
            view = anchor * views + own_view
            x = tl.load(locations + 2 * view).to(zeros.dtype)
            y = tl.load(locations + 2 * view + 1).to(zeros.dtype)
            if is_seen(x, y):
                camera = tl.cast(own_view, tl.int32) % cameras
                of_x, of_y = zeros, zeros
                for step in range(levels * GROUP_TILES):
                    level, group = step // GROUP_TILES, step % GROUP_TILES * GROUPS
                    height, width, start, _ = read_level(
                        shapes, starts, camera * levels + level, pixels
                    )
                    pixel, across, down, counts, has_0, has_1, has_2, has_3 = find_corners(
                        x, y, height, width, start, False
                    )
                    first_weight = (view * levels + level) * groups + group
                    counted = tl.where(counts, groups - group, 0)
                    weight = read_weights(weights + first_weight, counted, GROUPS)
                    dot_0, dot_1, dot_2, dot_3 = zeros, zeros, zeros, zeros
                    for channel in range(0, CHANNEL_TILES * CHANNELS, CHANNELS):
                        first, left = group * depth + channel, depth - channel
                        given = read_groups(
                            own_grad + first, depth, counted, left, GROUPS, CHANNELS
                        ).to(zeros.dtype)
                        tile_0, tile_1, tile_2, tile_3 = read_corners(
                            maps + first, pixel, width, has_0, has_1, has_2, has_3, stride, depth,
                            counted, left, GROUPS, CHANNELS,
                        )  # fmt: skip
                        dot_0 += tl.sum(given * tile_0, 1)
                        dot_1 += tl.sum(given * tile_1, 1)
                        dot_2 += tl.sum(given * tile_2, 1)
                        dot_3 += tl.sum(given * tile_3, 1)
                    of_weight, along_x, along_y = point_slopes(
                        dot_0, dot_1, dot_2, dot_3, weight.to(zeros.dtype), across, down
                    )
                    targets = of_weights + first_weight + tl.arange(0, GROUPS)
                    tl.store(targets, of_weight, mask=lanes_left(group, groups, GROUPS))
                    of_x += along_x * width.to(zeros.dtype)
                    of_y += along_y * height.to(zeros.dtype)
                tl.store(of_locations + 2 * view, tl.sum(of_x, 0))
                tl.store(of_locations + 2 * view + 1, tl.sum(of_y, 0))
