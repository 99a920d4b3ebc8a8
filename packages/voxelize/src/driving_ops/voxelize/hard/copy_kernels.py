"""The Triton kernel that copies points into their voxels' rows, and gradients back out.

The NPU (`BY_ROW`) moves one contiguous row at a time, and CUDA a tile of them.
"""

import triton.language as tl

from .._runtime.accelerator.jit import (
    aligned,
    divide,
    jit,
    lanes_left,
    locate_tile,
    program_tasks,
    widen,
)
from .._runtime.accelerator.row_kernels import read_rows, tile_pointers


@jit
def copy_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    points: tl.tensor,
    voxel_rows: tl.tensor,
    point_rows: tl.tensor,
    counts: tl.tensor,
    size: tl.int32,
    row_count: tl.int64,
    features: tl.int32,
    row_tiles: tl.int32,
    channel_tiles: tl.int32,
    ROWS: tl.constexpr,
    CHANNELS: tl.constexpr,
    ALIGNMENT: tl.constexpr,
    BY_ROW: tl.constexpr,
    TO_VOXELS: tl.constexpr,
) -> None:
    features = aligned(features, ALIGNMENT)
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        _, first, column = locate_tile(task, row_tiles, channel_tiles, ROWS, CHANNELS)
        for step in range(tl.minimum(size - first, ROWS if BY_ROW else 1).to(tl.int32)):
            start = points + ((first + step) * features + column)
            if BY_ROW:
                row = tl.load(point_rows + first + step)
                own, mask = start + tl.arange(0, CHANNELS), lanes_left(column, features, CHANNELS)
            else:
                present = lanes_left(first, size, ROWS)
                row = tl.load(point_rows + first + tl.arange(0, ROWS), mask=present, other=-1)
                own, mask = tile_pointers(
                    start, features, size - first, features - column, ROWS, CHANNELS
                )
            if TO_VOXELS:
                targets = tl.expand_dims(voxel_rows + (row * features + column), -1)
                targets += tl.arange(0, CHANNELS)
                if not BY_ROW:
                    tl.store(targets, tl.load(own, mask=mask), mask=mask & (row >= 0)[:, None])
                elif row >= 0:
                    tl.store(targets, tl.load(own, mask=mask), mask=mask)
            else:
                found = (row >= 0) & (row < row_count)
                values = widen(read_rows(voxel_rows, row, found, features, column, CHANNELS))
                if counts is not None:
                    count = tl.where(found, tl.load(counts + tl.where(found, row, 0)), 1)
                    values = divide(values, tl.expand_dims(count, -1))
                one_or_nan = tl.expand_dims(tl.where(row < row_count, 1.0, float("nan")), -1)
                tl.store(own, values * one_or_nan, mask=mask)
