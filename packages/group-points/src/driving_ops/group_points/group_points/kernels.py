"""The Triton kernel for grouping."""

import triton.language as tl

from .._runtime.accelerator.jit import aligned, jit, lanes_left, locate_tile, program_tasks, widen
from .._runtime.accelerator.row_kernels import tile_pointers


@jit
def group_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    result: tl.tensor,
    rows: tl.tensor,
    indices: tl.tensor,
    result_batch_stride: tl.int64,
    points: tl.int32,
    channels: tl.int32,
    slots: tl.int32,
    slot_tiles: tl.int32,
    channel_tiles: tl.int32,
    SLOTS: tl.constexpr,
    CHANNELS: tl.constexpr,
    ALIGNMENT: tl.constexpr,
) -> None:
    """`rows` is `[B, N, C]` and then `CHANNELS` spare values, as rows are read without a mask."""
    channels = aligned(channels, ALIGNMENT)
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        batch, slot, channel = locate_tile(task, slot_tiles, channel_tiles, SLOTS, CHANNELS)
        present = lanes_left(slot, slots, SLOTS)
        point = tl.load(indices + (batch * slots + slot) + tl.arange(0, SLOTS), present, other=0)
        found = (point >= 0) & (point < points)
        row_starts = tl.where(found, point, 0).to(tl.int64) * channels
        cloud = rows + (batch * points * channels + channel)
        tile = widen(tl.load(cloud + row_starts[:, None] + tl.arange(0, CHANNELS)[None, :]))
        tile = tl.where(found[:, None], tile, float("nan"))
        start = result + (batch * result_batch_stride + channel * slots + slot)
        targets, mask = tile_pointers(
            start, slots, channels - channel, slots - slot, CHANNELS, SLOTS
        )
        tl.store(targets, tl.trans(tile, 1, 0), mask=mask)
