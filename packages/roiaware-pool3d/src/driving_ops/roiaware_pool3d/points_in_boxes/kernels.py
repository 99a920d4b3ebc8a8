"""Triton kernels for the points-in-boxes tests."""

import triton.language as tl

from .._runtime.accelerator.jit import jit, lanes_left, locate_tile, program_tasks
from .._runtime.accelerator.kernel_types import Pointer
from .._runtime.accelerator.row_kernels import tile_pointers
from ..box_kernels import place


@jit
def all_boxes_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    result: Pointer,
    points: Pointer,
    boxes: Pointer,
    point_count: tl.int32,
    box_count: tl.int32,
    origin_level: tl.float32,
    point_tiles: tl.int32,
    box_tasks: tl.int32,
    POINTS: tl.constexpr,
    BOXES: tl.constexpr,
) -> None:
    """A task tests one tile of points against one tile of boxes."""
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        batch, point, box = locate_tile(task, point_tiles, box_tasks, POINTS, BOXES)
        inside, _, _, _ = place(
            points=points + batch * point_count * 3,
            point_count=point_count,
            first_point=point,
            boxes=boxes + batch * box_count * 8,
            box_count=box_count,
            first_box=box,
            origin_level=origin_level,
            POINTS=POINTS,
            BOXES=BOXES,
        )
        start = result + ((batch * point_count + point) * box_count + box)
        spots, mask = tile_pointers(
            start, box_count, point_count - point, box_count - box, POINTS, BOXES
        )
        tl.store(spots, tl.where(inside, 1, 0), mask=mask)


@jit
def first_box_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    result: Pointer,
    points: Pointer,
    boxes: Pointer,
    point_count: tl.int32,
    box_count: tl.int32,
    origin_level: tl.float32,
    point_tiles: tl.int32,
    box_tasks: tl.int32,
    POINTS: tl.constexpr,
    BOXES: tl.constexpr,
) -> None:
    """A task tests one tile of points against every box, a tile at a time."""
    # The NPU compares and reduces floats on its vector unit, but not integers.
    lanes = tl.arange(0, BOXES).to(tl.float32)[None, :]
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        batch, point, _ = locate_tile(task, point_tiles, box_tasks, POINTS, BOXES)
        found = tl.full((POINTS,), -1, tl.int32)
        for box in range(0, box_count, BOXES):
            first_box = tl.cast(box, tl.int32)
            inside, _x, _y, _z = place(
                points=points + batch * point_count * 3,
                point_count=point_count,
                first_point=point,
                boxes=boxes + batch * box_count * 8,
                box_count=box_count,
                first_box=first_box,
                origin_level=origin_level,
                POINTS=POINTS,
                BOXES=BOXES,
            )
            lane = tl.min(tl.where(inside, lanes, 1.0 * BOXES), 1)
            found = tl.where((found == -1) & (lane < BOXES), first_box + lane.to(tl.int32), found)
        spots = result + (batch * point_count + point) + tl.arange(0, POINTS)
        tl.store(spots, found, mask=lanes_left(point, point_count, POINTS))
