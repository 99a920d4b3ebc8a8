"""Triton kernels that turn points sorted by cell into numbered voxels.

The stable sort puts each voxel's points side by side in input order, so a point's slot is its
distance from the start of its run. Clouds lie end to end and so stay in order within a cell: a run
also ends where its cloud does. `keys`, `order`, `slots` and `clouds` are indexed by position in the
sort.
"""

import triton.language as tl

from .._runtime.accelerator.index_kernels import is_at_least
from .._runtime.accelerator.jit import jit, lanes_left, program_tasks
from .cloud_kernels import store_coors, voxel_number


@jit
def slot_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    count: tl.int32,
    slots: tl.tensor,
    opens: tl.tensor,
    keys: tl.tensor,
    order: tl.tensor,
    clouds: tl.tensor,
    point_offsets: tl.tensor,
    last_slot: tl.int32,
    search_steps: tl.int32,
    LANES: tl.constexpr,
) -> None:
    """Each position's slot, or -1 if it has none; and by point, whether it opens a voxel."""
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        first = tl.cast(task, tl.int32) * LANES
        present = lanes_left(first, count, LANES)
        position = first + tl.arange(0, LANES)
        key = tl.load(keys + position, mask=present, other=0)
        if clouds is not None:
            cloud_start = tl.load(point_offsets + tl.load(clouds + position, mask=present, other=0))
        # Bisects backwards for the start of the run, no further than a voxel is long.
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
    places: tl.tensor,
    ends: tl.tensor,
    slots: tl.tensor,
    order: tl.tensor,
    clouds: tl.tensor,
    arrivals: tl.tensor,
    opened_before: tl.tensor,
    voxel_offsets: tl.tensor,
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
            opener, position, present, clouds, arrivals, opened_before, voxel_offsets, max_voxels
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
    voxels: tl.int32,
    coors: tl.tensor,
    counts: tl.tensor,
    ends: tl.tensor,
    slots: tl.tensor,
    keys: tl.tensor,
    clouds: tl.tensor,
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
        present = lanes_left(first, voxels, LANES)
        last = tl.load(ends + first + lanes, mask=present, other=1) - 1
        tl.store(counts + first + lanes, tl.load(slots + last) + 1, mask=present)
        store_coors(coors, first, present, last, keys, clouds, cells_a, cells_b, cells_c)
