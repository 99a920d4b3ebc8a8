"""Triton kernels that turn points sorted by cell into numbered voxels.

The stable sort puts each voxel's points side by side in input order, so a point's slot is its
distance from the start of its run. Clouds lie end to end and so stay in order within a cell: a run
also ends where its cloud does. `keys`, `order`, `slots` and `clouds` are indexed by position in the
sort. The NPU does not scatter, so there the results are too, and the host puts them in order.
"""

import triton.language as tl

from .._runtime.accelerator.index_kernels import is_at_least
from .._runtime.accelerator.jit import jit, lanes_left, locate_tile, program_tasks
from .._runtime.accelerator.kernel_types import OptionalPointer, Pointer
from .._runtime.accelerator.row_kernels import tile_pointers
from .cloud_kernels import store_coors, voxel_number


@jit
def slot_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    count: tl.int32,
    slots: Pointer,
    opens: Pointer,
    keys: Pointer,
    order: Pointer,
    clouds: OptionalPointer,
    last_slot: tl.int32,
    scan_steps: tl.int32,
    search_steps: tl.int32,
    LANES: tl.constexpr,
    NPU: tl.constexpr,
) -> None:
    """Writes each position's slot in its voxel, or -1 outside the grid or past `last_slot`.

    `opens` gets 1 for the first point of each voxel and otherwise 0.

    It looks back for the start of a run just far enough to pass `last_slot`, as a `RunSearch` says.
    `keys` and `clouds` begin with `scan_steps` of padding, whose keys are -1.
    """
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        first = tl.cast(task, tl.int32) * LANES
        lanes, present = tl.arange(0, LANES), lanes_left(first, count, LANES)
        position = first + lanes
        padded_first = first.to(tl.int64) + scan_steps
        key = tl.load(keys + padded_first + lanes, mask=present, other=0)
        if clouds is not None:
            cloud = tl.load(clouds + padded_first + lanes, mask=present, other=0)
        start = tl.where(present, position, 0)
        for step in range(search_steps):
            probe = tl.maximum(start - (1 << (search_steps - 1 - tl.cast(step, tl.int32))), 0)
            in_run = tl.load(keys + probe) == key
            if clouds is not None:
                in_run = in_run & (tl.load(clouds + probe) == cloud)
            start = tl.where(in_run, probe, start)
        slot = position - start
        if NPU and key.dtype == tl.int32:
            for step in range(scan_steps):
                earlier = first.to(tl.int64) + step
                matches = tl.load(keys + earlier + lanes, mask=present) == key
                if clouds is not None:
                    matches = matches & (tl.load(clouds + earlier + lanes, mask=present) == cloud)
                slot = tl.where(matches, slot + 1, slot)
        slot = tl.where((key != -1) & is_at_least(last_slot, slot), slot, -1)
        tl.store(slots + position, slot, mask=present)
        point = position if NPU else tl.load(order + position, mask=present, other=0)
        tl.store(opens + point, tl.where(slot == 0, 1, 0), mask=present)


@jit
def assign_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    count: tl.int32,
    places: Pointer,
    lasts: Pointer,
    slots: Pointer,
    order: Pointer,
    clouds: OptionalPointer,
    arrivals: Pointer,
    opened_before: OptionalPointer,
    voxel_offsets: OptionalPointer,
    max_voxels: tl.int32,
    LANES: tl.constexpr,
    NPU: tl.constexpr,
) -> None:
    """Each point's voxel and slot, and for each voxel the position of its last kept point.

    On the NPU, `lasts` gets the voxel at each such position, and -1 at the others.
    """
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        first = tl.cast(task, tl.int32) * LANES
        present = lanes_left(first, count, LANES)
        position = first + tl.arange(0, LANES)
        slot = tl.load(slots + position, mask=present, other=-1)
        opener = tl.load(order + tl.where(slot != -1, position - slot, 0))
        voxel, has_room = voxel_number(
            opener=opener,
            position=position,
            present=present,
            clouds=clouds,
            arrivals=arrivals,
            opened_before=opened_before,
            voxel_offsets=voxel_offsets,
            max_voxels=max_voxels,
        )
        kept = (slot != -1) & has_room
        point = position if NPU else tl.load(order + position, mask=present, other=0)
        tl.store(places + point, tl.where(kept, voxel, -1), mask=present)
        tl.store(places + count + point, tl.where(kept, slot, -1), mask=present)
        following = tl.load(slots + 1 + position, mask=lanes_left(first + 1, count, LANES), other=0)
        is_last = kept & (following != slot + 1)
        if NPU:
            tl.store(lasts + position, tl.where(is_last, voxel, -1), mask=present)
        else:
            tl.store(lasts + voxel, position, mask=is_last)


@jit
def describe_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    voxel_count: tl.int32,
    coors: Pointer,
    counts: Pointer,
    lasts: Pointer,
    slots: Pointer,
    keys: Pointer,
    clouds: OptionalPointer,
    cells_a: tl.int32,
    cells_b: tl.int32,
    cells_c: tl.int32,
    LANES: tl.constexpr,
    NPU: tl.constexpr,
) -> None:
    """Each voxel's coordinates and number of points, from its last kept point."""
    lanes = tl.arange(0, LANES)
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        first = tl.cast(task, tl.int64) * LANES
        present = lanes_left(first, voxel_count, LANES)
        last = tl.load(lasts + first + lanes, mask=present, other=0)
        tl.store(counts + first + lanes, tl.load(slots + last) + 1, mask=present)
        store_coors(
            coors,
            first=first,
            count=voxel_count,
            position=last,
            keys=keys,
            clouds=clouds,
            cells_a=cells_a,
            cells_b=cells_b,
            cells_c=cells_c,
            NPU=NPU,
        )


@jit
def fill_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    voxels: Pointer,
    sorted_points: Pointer,
    lasts: Pointer,
    counts: Pointer,
    voxel_count: tl.int32,
    slot_count: tl.int64,
    features: tl.int32,
    row_tiles: tl.int32,
    channel_tiles: tl.int32,
    ROWS: tl.constexpr,
    CHANNELS: tl.constexpr,
) -> None:
    """Copies each voxel's run of points as one row, bit for bit, and pads it. For the NPU.

    It reads with no mask, so `sorted_points` must have room for `CHANNELS` values after its end.
    """
    lanes, columns, length = tl.arange(0, ROWS), tl.arange(0, CHANNELS), slot_count * features
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        _, first, column = locate_tile(task, row_tiles, channel_tiles, ROWS, CHANNELS)
        present = lanes_left(first, voxel_count, ROWS)
        last = tl.load(lasts + first + lanes, mask=present, other=0)
        count = tl.load(counts + first + lanes, mask=present, other=0)
        # The tile starts at this feature of this slot. A voxel without the slot reads any point.
        slot, feature = tl.minimum(column // features, 2**31 - 1), (column % features).to(tl.int32)
        points_left = tl.maximum(count - slot.to(tl.int32), 0)
        point = last + 1 - tl.maximum(points_left, 1)
        values = tl.load(
            sorted_points + feature + point.to(tl.int64)[:, None] * features + columns[None, :]
        )
        values_left = tl.minimum(points_left, CHANNELS) * features - feature
        is_filled = columns.to(tl.float32)[None, :] < values_left.to(tl.float32)[:, None]
        start = voxels + (first * length + column)
        targets, mask = tile_pointers(
            start, length, voxel_count - first, length - column, ROWS, CHANNELS
        )
        tl.store(targets, tl.where(is_filled, values, tl.zeros_like(values)), mask=mask)
