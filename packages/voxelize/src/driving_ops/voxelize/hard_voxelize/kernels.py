"""Triton kernels that read `places` `[2, N]`, which holds each point's voxel and its slot there."""

import triton.language as tl

from .._runtime.accelerator.index_kernels import is_less
from .._runtime.accelerator.jit import aligned, jit, lanes_left, locate_tile, program_tasks
from .._runtime.accelerator.kernel_types import Pointer, Scalar, Tile
from .._runtime.accelerator.row_kernels import tile_pointers


@jit
def _read_places(
    places: Pointer, point_count: Scalar, first: Scalar, LANES: tl.constexpr
) -> tuple[Tile, Tile]:
    """The voxels and the slots of the points from `first` on."""
    place, present = places + first + tl.arange(0, LANES), lanes_left(first, point_count, LANES)
    return tl.load(place, mask=present, other=-1), tl.load(
        place + point_count, mask=present, other=-1
    )


@jit
def copy_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    voxels: Pointer,
    points: Pointer,
    places: Pointer,
    point_count: tl.int32,
    slot_count: tl.int64,
    features: tl.int32,
    row_tiles: tl.int32,
    channel_tiles: tl.int32,
    ROWS: tl.constexpr,
    CHANNELS: tl.constexpr,
    ALIGNMENT: tl.constexpr,
) -> None:
    """Copies the kept points to their slots, bit for bit. For CUDA."""
    features, columns = aligned(features, ALIGNMENT), tl.arange(0, CHANNELS)
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        _, first, column = locate_tile(task, row_tiles, channel_tiles, ROWS, CHANNELS)
        voxel, slot = _read_places(places, point_count, first, ROWS)
        start = points + (first * features + column)
        sources, mask = tile_pointers(
            start, features, point_count - first, features - column, ROWS, CHANNELS
        )
        targets = voxels + ((voxel * slot_count + slot) * features + column)[:, None] + columns
        tl.store(targets, tl.load(sources, mask=mask), mask=mask & (slot >= 0)[:, None])


@jit
def members_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    point_count: tl.int32,
    members: Pointer,
    offsets: Pointer,
    places: Pointer,
    LANES: tl.constexpr,
) -> None:
    """Lists each voxel's kept points in `members`, starting at `offsets[voxel]`. For CUDA."""
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        first = tl.cast(task, tl.int32) * LANES
        voxel, slot = _read_places(places, point_count, first, LANES)
        start = tl.load(offsets + tl.maximum(voxel, 0))
        tl.store(members + (start + slot), first + tl.arange(0, LANES), mask=slot != -1)


@jit
def rows_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    point_count: tl.int32,
    rows: Pointer,
    places: Pointer,
    voxel_count: tl.int32,
    slot_count: tl.int32,
    LANES: tl.constexpr,
) -> None:
    """Each point's row of the flattened voxels: -1 if it was dropped, -2 if it lies past them."""
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        first = tl.cast(task, tl.int32) * LANES
        voxel, slot = _read_places(places, point_count, first, LANES)
        is_dropped = is_less(voxel | slot, 0)
        # All the points of a mean share one row.
        slot *= (slot_count != 1).to(tl.int32)
        exists = is_less(voxel, voxel_count) & is_less(slot, slot_count)
        row = tl.where(exists, tl.where(is_dropped, -1, voxel * slot_count + slot), -2)
        tl.store(
            rows + first + tl.arange(0, LANES), row, mask=lanes_left(first, point_count, LANES)
        )
