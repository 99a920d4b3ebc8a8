"""The Triton kernel that copies points into their voxels' rows, and gradients back out.

The NPU (`BY_ROW`) moves one contiguous row at a time, and CUDA a tile of them.
"""

import triton.language as tl

from .._runtime.accelerator.jit import (
    aligned,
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
    voxels: tl.tensor,
    places: tl.tensor,
    size: tl.int32,
    voxel_count: tl.int32,
    slot_count: tl.int64,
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
                voxel = tl.load(places + first + step)
                slot = tl.load(places + size + first + step)
                own, mask = start + tl.arange(0, CHANNELS), lanes_left(column, features, CHANNELS)
            else:
                place, present = places + first + tl.arange(0, ROWS), lanes_left(first, size, ROWS)
                voxel = tl.load(place, mask=present, other=-1)
                slot = tl.load(place + size, mask=present, other=-1)
                own, mask = tile_pointers(
                    start, features, size - first, features - column, ROWS, CHANNELS
                )
            kept = (voxel | slot) >= 0
            slot = tl.where(slot_count == 1, 0, slot)
            row = voxel * slot_count + slot
            if TO_VOXELS:
                targets = tl.expand_dims(voxels + (row * features + column), -1)
                targets += tl.arange(0, CHANNELS)
                if not BY_ROW:
                    tl.store(targets, tl.load(own, mask=mask), mask=mask & kept[:, None])
                elif kept:
                    tl.store(targets, tl.load(own, mask=mask), mask=mask)
            else:
                exists = (voxel < voxel_count) & (slot < slot_count)
                values = widen(read_rows(voxels, row, kept & exists, features, column, CHANNELS))
                one_or_nan = tl.expand_dims(tl.where(exists, 1.0, float("nan")), -1)
                tl.store(own, values * one_or_nan, mask=mask)
