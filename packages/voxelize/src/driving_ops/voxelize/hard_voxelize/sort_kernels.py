"""Triton kernels that turn points sorted by cell into numbered voxels.

The stable sort puts each voxel's points side by side in input order, so a point's slot is its
distance from the start of its run. Clouds lie end to end and so stay in order within a cell: a run
also ends where its cloud does. `keys`, `order`, `slots` and `clouds` are indexed by position in the
sort.
"""

import triton.language as tl

from .._runtime.accelerator.index_kernels import is_at_least
from .._runtime.accelerator.jit import jit, lanes_left, program_tasks
from .._runtime.accelerator.kernel_types import OptionalPointer, Pointer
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
    point_offsets: OptionalPointer,
    last_slot: tl.int32,
    search_steps: tl.int32,
    LANES: tl.constexpr,
) -> None:
    """Writes each position's slot in its voxel, or -1 outside the grid or past `last_slot`.

    `opens`, which is in input order, gets 1 for the first point of each voxel and otherwise 0.
    """
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        first = tl.cast(task, tl.int32) * LANES
        present = lanes_left(first, count, LANES)
        position = first + tl.arange(0, LANES)
        key = tl.load(keys + position, mask=present, other=0)
        if clouds is not None:
            cloud_start = tl.load(point_offsets + tl.load(clouds + position, mask=present, other=0))
        # Bisects backwards for the start of the run, just far enough to pass `last_slot`.
        start = tl.where(present, position, 0)
        for step in range(search_steps):
            probe = tl.maximum(start - (1 << (search_steps - 1 - tl.cast(step, tl.int32))), 0)
            in_run = tl.load(keys + probe) == key
            if clouds is not None:
                in_run = in_run & is_at_least(tl.load(order + probe), cloud_start)
            start = tl.where(in_run, probe, start)
        slot = tl.where(
            (key != -1) & is_at_least(last_slot, position - start), position - start, -1
        )
        tl.store(slots + position, slot, mask=present)
        point = tl.load(order + position, mask=present, other=0)
        tl.store(opens + point, (slot == 0).to(tl.int32), mask=present)


@jit
def assign_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    count: tl.int32,
    places: Pointer,
    ends: Pointer,
    slots: Pointer,
    order: Pointer,
    clouds: OptionalPointer,
    arrivals: Pointer,
    opened_before: OptionalPointer,
    voxel_offsets: OptionalPointer,
    max_voxels: tl.int32,
    LANES: tl.constexpr,
) -> None:
    """Each point's voxel and slot, and for each voxel the position after its last kept point."""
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
        place = places + tl.load(order + position, mask=present, other=0)
        tl.store(place, tl.where(kept, voxel, -1), mask=present)
        tl.store(place + count, tl.where(kept, slot, -1), mask=present)
        following = tl.load(slots + 1 + position, mask=lanes_left(first + 1, count, LANES), other=0)
        tl.store(ends + voxel, position + 1, mask=kept & (following != slot + 1))


@jit
def describe_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    voxel_count: tl.int32,
    coors: Pointer,
    counts: Pointer,
    ends: Pointer,
    slots: Pointer,
    keys: Pointer,
    clouds: OptionalPointer,
    cells_a: tl.int32,
    cells_b: tl.int32,
    cells_c: tl.int32,
    LANES: tl.constexpr,
) -> None:
    """Each voxel's coordinates and number of points, from its last kept point."""
    lanes = tl.arange(0, LANES)
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        first = tl.cast(task, tl.int64) * LANES
        present = lanes_left(first, voxel_count, LANES)
        last = tl.load(ends + first + lanes, mask=present, other=1) - 1
        tl.store(counts + first + lanes, tl.load(slots + last) + 1, mask=present)
        store_coors(
            coors,
            first=first,
            present=present,
            position=last,
            keys=keys,
            clouds=clouds,
            cells_a=cells_a,
            cells_b=cells_b,
            cells_c=cells_c,
        )
