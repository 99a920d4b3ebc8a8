"""The Triton kernel that finds each point's cell in each RoI."""

import triton.language as tl

from .._runtime.accelerator.jit import jit, locate_tile, program_tasks
from .._runtime.accelerator.row_kernels import tile_pointers
from ..box_kernels import place, read_plane


@jit
def _axis_cell(depth: tl.tensor, size: tl.tensor, cells: tl.tensor) -> tl.tensor:
    count = cells.to(tl.float32)
    position = tl.div_rn(depth, tl.div_rn(size, count)[None, :])
    return tl.minimum(tl.where(position > 0.0, position, 0.0), count - 1.0).to(tl.int32)


@jit
def cell_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    result: tl.tensor,
    points: tl.tensor,
    rois: tl.tensor,
    point_count: tl.int32,
    roi_count: tl.int32,
    origin_level: tl.float32,
    out_x: tl.int32,
    out_y: tl.int32,
    out_z: tl.int32,
    point_tiles: tl.int32,
    box_tasks: tl.int32,
    POINTS: tl.constexpr,
    BOXES: tl.constexpr,
) -> None:
    """`result[point, roi]` is the flat index of (roi, x, y, z), or -1 outside the RoI."""
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        _, point, roi = locate_tile(task, point_tiles, box_tasks, POINTS, BOXES)
        inside, depth_x, depth_y, depth_z = place(
            points, point_count, point, rois, roi_count, roi, origin_level, POINTS, BOXES
        )
        x = _axis_cell(depth_x, read_plane(rois, 3, roi_count, roi, BOXES), out_x)
        y = _axis_cell(depth_y, read_plane(rois, 4, roi_count, roi, BOXES), out_y)
        z = _axis_cell(depth_z, read_plane(rois, 5, roi_count, roi, BOXES), out_z)
        numbers = (roi.to(tl.int32) + tl.arange(0, BOXES))[None, :]
        cell = ((numbers * out_x + x) * out_y + y) * out_z + z
        start = result + (point * roi_count + roi)
        spots, mask = tile_pointers(
            start, roi_count, point_count - point, roi_count - roi, POINTS, BOXES
        )
        tl.store(spots, tl.where(inside, cell, -1), mask=mask)
