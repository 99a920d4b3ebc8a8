"""Triton code that tells a batch's clouds apart. For a lone cloud, `clouds` is None."""

import triton.language as tl

from .._runtime.accelerator.index_kernels import count_below, is_less
from .._runtime.accelerator.jit import jit, lanes_left, program_tasks
from .._runtime.accelerator.kernel_types import OptionalPointer, Pointer, Scalar, Tile
from ..dynamic_voxelize.kernels import store_decoded


@jit
def cloud_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    count: tl.int32,
    clouds: Pointer,
    order: OptionalPointer,
    point_offsets: Pointer,
    cloud_count: tl.int32,
    LANES: tl.constexpr,
) -> None:
    """Each point's cloud, with the points taken in `order` if that is given."""
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        first = tl.cast(task, tl.int32) * LANES
        position, present = first + tl.arange(0, LANES), lanes_left(first, count, LANES)
        if order is None:
            point = position
        else:
            point = tl.load(order + position, mask=present, other=0).to(tl.int32)
        cloud = count_below(
            point_offsets + 1, low=cloud_count * 0, high=cloud_count, goal=point + 1
        )
        tl.store(clouds + position, cloud, mask=present)


@jit
def voxel_number(
    opener: Tile,
    position: Tile,
    present: Tile,
    clouds: OptionalPointer,
    arrivals: Pointer,
    opened_before: OptionalPointer,
    voxel_offsets: OptionalPointer,
    max_voxels: Scalar,
) -> tuple[Tile, Tile]:
    """The number of the voxel whose first point is `opener`, and whether it is within `max_voxels`.

    `clouds[position]` is its cloud. `_Numbering` in numbering.py describes the last four arguments.
    """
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
    coors: Pointer,
    first: Scalar,
    present: Tile,
    position: Tile,
    keys: Pointer,
    clouds: OptionalPointer,
    cells_a: Scalar,
    cells_b: Scalar,
    cells_c: Scalar,
) -> None:
    """Writes `clouds[position]` and the cells of `keys[position]` to the rows from `first` on."""
    lanes = tl.arange(0, position.shape[0])
    if clouds is None:
        cells = coors + first * 3 + lanes * 3
    else:
        tl.store(coors + first * 4 + lanes * 4, tl.load(clouds + position), mask=present)
        cells = coors + first * 4 + lanes * 4 + 1
    store_decoded(cells, present, tl.load(keys + position), cells_a, cells_b, cells_c)
