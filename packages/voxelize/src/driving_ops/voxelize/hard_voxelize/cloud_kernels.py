"""Triton code that tells a batch's clouds apart. For a lone cloud, `clouds` is None."""

import triton.language as tl

from .._runtime.accelerator.index_kernels import count_below, is_less
from .._runtime.accelerator.jit import jit, lanes_left, program_tasks
from ..dynamic_voxelize.kernels import store_decoded


@jit
def cloud_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    count: tl.int32,
    clouds: tl.tensor,
    order: tl.tensor,
    point_offsets: tl.tensor,
    cloud_count: tl.int32,
    LANES: tl.constexpr,
) -> None:
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        first = tl.cast(task, tl.int32) * LANES
        position, present = first + tl.arange(0, LANES), lanes_left(first, count, LANES)
        if order is None:
            point = position
        else:
            point = tl.load(order + position, mask=present, other=0).to(tl.int32)
        cloud = count_below(point_offsets + 1, cloud_count * 0, cloud_count, point + 1)
        tl.store(clouds + position, cloud, mask=present)


@jit
def voxel_number(
    opener: tl.tensor,
    position: tl.tensor,
    present: tl.tensor,
    clouds: tl.tensor,
    arrivals: tl.tensor,
    opened_before: tl.tensor,
    voxel_offsets: tl.tensor,
    max_voxels: tl.tensor,
) -> tuple[tl.tensor, tl.tensor]:
    """The voxel that the point `opener` opens, and whether `clouds[position]` has room for it."""
    voxel = tl.load(arrivals + opener)
    if clouds is not None:
        cloud = tl.load(clouds + position, mask=present, other=0)
        voxel -= tl.load(opened_before + cloud)
    has_room = is_less(voxel, max_voxels)
    if clouds is not None:
        voxel += tl.load(voxel_offsets + cloud)
    return voxel, has_room


@jit
def store_coors(
    coors: tl.tensor,
    first: tl.tensor,
    present: tl.tensor,
    position: tl.tensor,
    keys: tl.tensor,
    clouds: tl.tensor,
    cells_a: tl.tensor,
    cells_b: tl.tensor,
    cells_c: tl.tensor,
) -> None:
    """The rows of `coors` from `first` on, for `keys[position]` and `clouds[position]`."""
    lanes = tl.arange(0, position.shape[0])
    if clouds is None:
        cells = coors + first * 3 + lanes * 3
    else:
        tl.store(coors + first * 4 + lanes * 4, tl.load(clouds + position), mask=present)
        cells = coors + first * 4 + lanes * 4 + 1
    store_decoded(cells, present, tl.load(keys + position), cells_a, cells_b, cells_c)
