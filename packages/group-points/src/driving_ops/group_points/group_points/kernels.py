"""The Triton kernels for grouping."""

import triton.language as tl

from .._runtime.accelerator.index_kernels import clamp_index
from .._runtime.accelerator.jit import aligned, jit, lanes_left, locate_tile, program_tasks
from .._runtime.accelerator.kernel_types import OptionalPointer, Pointer, Scalar, Tile
from .._runtime.accelerator.row_kernels import gather_raw_tile, tile_pointers
from ..cloud_kernels import load_triples, locate_rows


@jit
def indexed_rows(
    cloud: Pointer,
    index: Tile,
    points: Scalar,
    channels: Scalar,
    channel: Scalar,
    CHANNELS: tl.constexpr,
    NPU: tl.constexpr,
) -> tuple[Tile, Tile]:
    """The rows that `index` names, and which of them exist. The others hold arbitrary values."""
    point, found = clamp_index(index, points)
    return gather_raw_tile(cloud, point, found, channels, channel, CHANNELS, NPU), found


@jit
def _weighted_rows(
    cloud: Pointer,
    index: Tile,
    weight: Tile,
    points: Scalar,
    channels: Scalar,
    channel: Scalar,
    CHANNELS: tl.constexpr,
    NPU: tl.constexpr,
) -> Tile:
    values, found = indexed_rows(cloud, index, points, channels, channel, CHANNELS, NPU)
    return values * tl.where(found, weight, float("nan"))[:, None]


@jit
def group_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    result: Pointer,
    rows: Pointer,
    indices: Pointer,
    weights: OptionalPointer,
    fill: tl.float32,
    result_channels: tl.int64,
    rows_per_batch: tl.int32,
    points: tl.int32,
    channels: tl.int32,
    slots: tl.int32,
    slot_tiles: tl.int32,
    channel_tiles: tl.int32,
    SLOTS: tl.constexpr,
    CHANNELS: tl.constexpr,
    ALIGNMENT: tl.constexpr,
    LINE_ALIGNMENT: tl.constexpr,
    NPU: tl.constexpr,
) -> None:
    """Fills each slot with one row, or a weighted sum of three.

    A bad index reads `fill`, which in a weighted sum is always NaN.
    """
    channels, slots = aligned(channels, ALIGNMENT), aligned(slots, LINE_ALIGNMENT)
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        batch, slot, channel = locate_tile(task, slot_tiles, channel_tiles, SLOTS, CHANNELS)
        cloud = rows + batch * rows_per_batch * channels
        first, count = batch * slots + slot, slots - slot
        if weights is None:
            present = lanes_left(0, count, SLOTS)
            index = tl.load(indices + first + tl.arange(0, SLOTS), present, other=-1)
            tile, found = indexed_rows(cloud, index, points, channels, channel, CHANNELS, NPU)
            tile = tl.where(found[:, None], tile, fill)
        else:
            a, b, c = load_triples(indices + first * 3, count, -1, SLOTS, NPU)
            of_a, of_b, of_c = load_triples(weights + first * 3, count, 0, SLOTS, NPU)
            tile = _weighted_rows(cloud, a, of_a, points, channels, channel, CHANNELS, NPU)
            tile += _weighted_rows(cloud, b, of_b, points, channels, channel, CHANNELS, NPU)
            tile += _weighted_rows(cloud, c, of_c, points, channels, channel, CHANNELS, NPU)
        start = result + ((batch * result_channels + channel) * slots + slot)
        targets, mask = tile_pointers(start, slots, channels - channel, count, CHANNELS, SLOTS)
        tl.store(targets, tl.trans(tile, 1, 0), mask=mask)


@jit
def keys_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    keys: Pointer,
    indices: Pointer,
    group_counts: OptionalPointer,
    point_counts: OptionalPointer,
    clouds: tl.int32,
    slots: tl.int32,
    points: tl.int32,
    group_size: tl.int32,
    LANES: tl.constexpr,
) -> None:
    """Turns `indices` within each cloud into rows of all the clouds, and bad ones into -1."""
    lanes = tl.arange(0, LANES)
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        slot, own_slots, first_point, own_points = locate_rows(
            task, group_counts, point_counts, clouds, slots, points, LANES, group_size
        )
        index = tl.load(indices + slot + lanes, mask=lanes < own_slots, other=0)
        point, found = clamp_index(index, own_points)
        key = tl.where(found, first_point.to(tl.int32) + point.to(tl.int32), -1)
        tl.store(keys + slot + lanes, key, mask=lanes < own_slots)
