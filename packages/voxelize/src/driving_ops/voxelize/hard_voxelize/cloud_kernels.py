"""Triton code that tells a batch's clouds apart. For a lone cloud, `clouds` is None."""

import triton.language as tl

from .._runtime.accelerator.index_kernels import count_below, is_less
from .._runtime.accelerator.jit import jit, lanes_left, program_tasks
from .._runtime.accelerator.kernel_types import OptionalPointer, Pointer, Scalar, Tile
from ..dynamic_voxelize.kernels import store_decoded


@jit
def find_cloud(point: Tile, point_offsets: Pointer, cloud_count: Scalar, NPU: tl.constexpr) -> Tile:
    """The cloud of each `point`. One past the last cloud's points gets `cloud_count - 1`."""
    if NPU:
        # The NPU would bisect one lane at a time, and a batch has few clouds.
        cloud = tl.zeros_like(point)
        for later in range(1, cloud_count):
            cloud += tl.minimum(tl.maximum(point + (1 - tl.load(point_offsets + later)), 0), 1)
    else:
        cloud = count_below(point_offsets + 1, cloud_count * 0, cloud_count - 1, goal=point + 1)
    return cloud


@jit
def cloud_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    count: tl.int32,
    clouds: Pointer,
    order: Pointer,
    point_offsets: Pointer,
    cloud_count: tl.int32,
    LANES: tl.constexpr,
    NPU: tl.constexpr,
) -> None:
    """The cloud of each point that `order` lists."""
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        first = tl.cast(task, tl.int32) * LANES
        position, present = first + tl.arange(0, LANES), lanes_left(first, count, LANES)
        point = tl.load(order + position, mask=present, other=0).to(tl.int32)
        tl.store(
            clouds + position, find_cloud(point, point_offsets, cloud_count, NPU), mask=present
        )


@jit
def cloud_voxels_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    opened_before: Pointer,
    voxel_offsets: Pointer,
    arrivals: Pointer,
    point_offsets: Pointer,
    cloud_count: tl.int32,
    max_voxels: tl.int32,
) -> None:
    """One program fills the first two arguments, which `_Numbering` in numbering.py describes."""
    kept = cloud_count * 0
    for cloud in range(cloud_count):
        before = tl.load(arrivals + tl.load(point_offsets + cloud))
        after = tl.load(arrivals + tl.load(point_offsets + cloud + 1))
        tl.store(opened_before + cloud, before)
        tl.store(voxel_offsets + cloud, kept)
        kept += tl.minimum(after - before, max_voxels)
    tl.store(voxel_offsets + cloud_count, kept)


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
    count: Scalar,
    position: Tile,
    keys: Pointer,
    clouds: OptionalPointer,
    cells_a: Scalar,
    cells_b: Scalar,
    cells_c: Scalar,
    NPU: tl.constexpr,
) -> None:
    """Writes `clouds[position]` and the cells of `keys[position]` to rows `first` up to `count`."""
    key, left = tl.load(keys + position), count - first
    if clouds is None:
        store_decoded(coors + first * 3, left, None, key, cells_a, cells_b, cells_c, NPU)
    else:
        cloud = tl.load(clouds + position)
        store_decoded(coors + first * 4, left, cloud, key, cells_a, cells_b, cells_c, NPU)
