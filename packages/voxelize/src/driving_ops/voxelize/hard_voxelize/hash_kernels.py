"""CUDA kernels that find each cell's first points with no sort.

A table entry is a cell's key in the high bits and a point's index in the low `point_bits`. A cell's
first point is its opener.

The table and each voxel's list are filled by one rule: offer a value to a place with `atomic_min`,
and carry the larger of it and what was there on to the next place. Each place ends with the least
value that ever reaches it, whatever the order of the threads.
"""

import triton.language as tl

from .._runtime.accelerator.hash_kernels import any_lane, home_place, next_place
from .._runtime.accelerator.jit import jit, lanes_left, program_tasks
from .._runtime.accelerator.kernel_types import OptionalPointer, Pointer, Scalar, Tile
from .cloud_kernels import find_cloud, store_coors, voxel_number

NO_POINT = tl.constexpr(2**31 - 1)
_NO_ENTRY = tl.constexpr(NO_POINT.value << 32 | NO_POINT.value)


@jit
def _read_keys(
    keys: Pointer,
    point_offsets: OptionalPointer,
    cloud_count: Scalar,
    point: Tile,
    present: Tile,
    volume: Scalar,
    table_bits: Scalar,
) -> tuple[Tile, Tile, Tile]:
    """For each point: its cell's key, the first place to probe, and whether it is in the grid.

    Each cloud's keys are offset by the grid's `volume`, so that clouds share no entry.
    """
    key = tl.load(keys + point, mask=present, other=-1).to(tl.int64)
    in_grid = key != -1
    if point_offsets is not None:
        key += find_cloud(point, point_offsets, cloud_count, NPU=False) * volume
    return key, home_place(key, table_bits), in_grid


@jit
def insert_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    count: tl.int32,
    table: Pointer,
    keys: Pointer,
    point_offsets: OptionalPointer,
    cloud_count: tl.int32,
    volume: tl.int64,
    table_bits: tl.int64,
    point_bits: tl.int64,
    LANES: tl.constexpr,
) -> None:
    """Leaves one entry in `table` for each occupied cell, with its first point.

    When two entries of one cell meet, the place keeps the earlier point and the other is discarded.
    """
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        first = tl.cast(task, tl.int32) * LANES
        point, present = first + tl.arange(0, LANES), lanes_left(first, count, LANES)
        key, place, moving = _read_keys(
            keys, point_offsets, cloud_count, point, present, volume, table_bits
        )
        entry = key << point_bits | point
        while any_lane(moving):
            found = tl.atomic_min(table + place, entry, mask=moving, sem="relaxed")
            moving &= (found != _NO_ENTRY) & (found >> point_bits != entry >> point_bits)
            entry = tl.maximum(entry, found)
            place = next_place(place, table_bits)


@jit
def look_up_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    count: tl.int32,
    openers: Pointer,
    opens: Pointer,
    clouds: OptionalPointer,
    table: Pointer,
    keys: Pointer,
    point_offsets: OptionalPointer,
    cloud_count: tl.int32,
    volume: tl.int64,
    table_bits: tl.int64,
    point_bits: tl.int64,
    LANES: tl.constexpr,
) -> None:
    """Writes the first point of each point's cell to `openers`, or -1 outside the grid.

    `opens[1 + point]` is 1 where the point is that first one. `opens[0]` is 0, so that a running
    sum gives the number of voxels opened before each point. `clouds` gets each point's cloud.
    """
    if tl.program_id(0) == 0:
        tl.store(opens, 0)
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        first = tl.cast(task, tl.int32) * LANES
        point, present = first + tl.arange(0, LANES), lanes_left(first, count, LANES)
        key, place, seeking = _read_keys(
            keys, point_offsets, cloud_count, point, present, volume, table_bits
        )
        opener = tl.full((LANES,), -1, tl.int32)
        while any_lane(seeking):
            entry = tl.load(table + place, mask=seeking, other=0)
            opener = tl.where(seeking, (entry - (key << point_bits)).to(tl.int32), opener)
            seeking &= entry >> point_bits != key
            place = next_place(place, table_bits)
        tl.store(openers + point, opener, mask=present)
        tl.store(opens + 1 + point, (opener == point).to(tl.int32), mask=present)
        if clouds is not None:
            cloud = find_cloud(point, point_offsets, cloud_count, NPU=False)
            tl.store(clouds + point, cloud, mask=present)


@jit
def queue_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    count: tl.int32,
    members: Pointer,
    places: Pointer,
    openers: Pointer,
    clouds: OptionalPointer,
    arrivals: Pointer,
    opened_before: OptionalPointer,
    voxel_offsets: OptionalPointer,
    max_voxels: tl.int32,
    slots: tl.int64,
    most_voxels: tl.int64,
    LANES: tl.constexpr,
) -> None:
    """Lists each voxel's earliest points, in order, in its column of `members`.

    `members` is `[slots, most_voxels]`. This also marks every point as dropped in `places`, which
    `collect_kernel` undoes for those listed.
    """
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        first = tl.cast(task, tl.int32) * LANES
        point, present = first + tl.arange(0, LANES), lanes_left(first, count, LANES)
        tl.store(places + point, -1, mask=present)
        tl.store(places + count + point, -1, mask=present)
        opener = tl.load(openers + point, mask=present, other=-1)
        voxel, has_room = voxel_number(
            opener=tl.maximum(opener, 0),
            position=point,
            present=present,
            clouds=clouds,
            arrivals=arrivals,
            opened_before=opened_before,
            voxel_offsets=voxel_offsets,
            max_voxels=max_voxels,
        )
        kept = has_room & (opener != -1)
        tl.store(members + voxel, point, mask=kept & (opener == point))
        carried, slot = tl.where(kept & (opener != point), point, NO_POINT), slots * 0 + 1
        while (slot < slots) & any_lane(carried != NO_POINT):
            spot = members + slot * most_voxels + voxel
            # A slot's value only decreases, so if it already holds an earlier point, the atomic
            # would change nothing. Skipping it spares a crowded voxel's points most of their waits.
            offered = carried < tl.load(spot, mask=carried != NO_POINT, other=0, volatile=True)
            found = tl.atomic_min(spot, carried, mask=offered, sem="relaxed")
            carried = tl.where(offered, tl.maximum(carried, found), carried)
            slot += 1


@jit
def collect_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    voxel_count: tl.int32,
    coors: Pointer,
    counts: Pointer,
    places: Pointer,
    members: Pointer,
    keys: Pointer,
    clouds: OptionalPointer,
    point_count: tl.int32,
    slots: tl.int32,
    most_voxels: tl.int64,
    cells_a: tl.int32,
    cells_b: tl.int32,
    cells_c: tl.int32,
    LANES: tl.constexpr,
) -> None:
    """Writes each voxel's coordinates and number of points, and each listed point's place."""
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        first = tl.cast(task, tl.int32) * LANES
        voxel, present = first + tl.arange(0, LANES), lanes_left(first, voxel_count, LANES)
        filled = tl.zeros((LANES,), tl.int32)
        for slot in range(slots):
            point = tl.load(members + slot * most_voxels + voxel, mask=present, other=NO_POINT)
            is_point = point != NO_POINT
            tl.store(places + point, voxel, mask=is_point)
            tl.store(places + point_count + point, filled, mask=is_point)
            filled += is_point.to(tl.int32)
        tl.store(counts + voxel, filled, mask=present)
        opener = tl.load(members + voxel, mask=present, other=0)
        store_coors(
            coors,
            first=first.to(tl.int64),
            count=voxel_count,
            position=opener,
            keys=keys,
            clouds=clouds,
            cells_a=cells_a,
            cells_b=cells_b,
            cells_c=cells_c,
            NPU=False,
        )
