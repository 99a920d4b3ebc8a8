"""The Triton kernels behind `members.py`: two for CUDA's counting sort, then two for the NPU."""

import triton.language as tl

from .._runtime.accelerator.jit import jit, lanes_left, locate_tile, program_tasks, quotient
from .._runtime.accelerator.kernel_types import Pointer, Scalar, Tile
from .._runtime.accelerator.row_kernels import tile_pointers
from ..box_kernels import place, read_plane

# Planes of the RoIs.
_SIZE_X, _SIZE_Y, _SIZE_Z = tl.constexpr(3), tl.constexpr(4), tl.constexpr(5)


@jit
def _axis_cell(depth: Tile, size: Tile, cells: Scalar) -> Tile:
    """The cell, of `cells` along a side of this `size`, at `depth` from the low face."""
    count = cells.to(tl.float32)
    position = tl.div_rn(depth, tl.div_rn(size, count)[None, :])
    return tl.minimum(tl.where(position > 0.0, position, 0.0), count - 1.0).to(tl.int32)


@jit
def _pair_cells(
    points: Pointer,
    point_count: Scalar,
    first_point: Scalar,
    rois: Pointer,
    roi_count: Scalar,
    first_roi: Scalar,
    origin_level: Scalar,
    out_x: Scalar,
    out_y: Scalar,
    out_z: Scalar,
    POINTS: tl.constexpr,
    BOXES: tl.constexpr,
) -> Tile:
    """`[POINTS, BOXES]`: each point's cell in each RoI, or -1 if it is outside."""
    inside, depth_x, depth_y, depth_z = place(
        points, point_count, first_point, rois, roi_count, first_roi, origin_level, POINTS, BOXES
    )
    x = _axis_cell(depth_x, read_plane(rois, _SIZE_X, roi_count, first_roi, BOXES), out_x)
    y = _axis_cell(depth_y, read_plane(rois, _SIZE_Y, roi_count, first_roi, BOXES), out_y)
    z = _axis_cell(depth_z, read_plane(rois, _SIZE_Z, roi_count, first_roi, BOXES), out_z)
    numbers = (first_roi.to(tl.int32) + tl.arange(0, BOXES))[None, :]
    return tl.where(inside, ((numbers * out_x + x) * out_y + y) * out_z + z, -1)


@jit
def rank_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    cells: Pointer,
    ranks: Pointer,
    counts: Pointer,
    points: Pointer,
    rois: Pointer,
    point_count: tl.int32,
    roi_count: tl.int32,
    origin_level: tl.float32,
    out_x: tl.int32,
    out_y: tl.int32,
    out_z: tl.int32,
    parts: tl.int32,
    part_points: tl.int64,
    LANES: tl.constexpr,
) -> None:
    """Each pair's cell, and if it has one, how many earlier points of its part are in that cell.

    A task goes through its part in order and has its counters to itself.
    """
    lanes = tl.arange(0, LANES)
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        roi, part = tl.cast(task // parts, tl.int64), tl.cast(task % parts, tl.int64)
        for step in range(
            tl.cdiv(tl.minimum(point_count - part * part_points, part_points), LANES)
        ):
            first = part * part_points + step * LANES
            present = lanes_left(first, point_count, LANES)
            column = _pair_cells(
                points=points,
                point_count=point_count,
                first_point=first,
                rois=rois,
                roi_count=roi_count,
                first_roi=roi,
                origin_level=origin_level,
                out_x=out_x,
                out_y=out_y,
                out_z=out_z,
                POINTS=LANES,
                BOXES=1,
            )
            cell = tl.where(present, tl.reshape(column, (LANES,)), -1)
            pair = roi * point_count + first + lanes
            tl.store(cells + pair, cell, mask=present)
            if tl.max(cell, 0) != -1:
                inside = cell != -1
                counter = counts + 1 + cell.to(tl.int64) * parts + part
                before = tl.load(counter, mask=inside, other=0)
                same = cell[:, None] == cell[None, :]
                earlier = same & (lanes[:, None] < lanes[None, :])
                tl.store(ranks + pair, before + tl.sum(earlier.to(tl.int32), 0), mask=inside)
                after = before + tl.sum(same.to(tl.int32), 0)
                # All threads read the counters before any writes, and write before the next step.
                tl.debug_barrier()
                tl.store(counter, after, mask=inside)
                tl.debug_barrier()


@jit
def place_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    lane_count: tl.int32,
    cells: Pointer,
    points: Pointer,
    offsets: Pointer,
    ranks: Pointer,
    starts: Pointer,
    pair_count: tl.int32,
    cell_count: tl.int32,
    point_count: tl.int32,
    parts: tl.int64,
    part_points: tl.int64,
    LANES: tl.constexpr,
) -> None:
    """Lane i writes pair i's point to its sorted position in `points`, and cell i's end offset."""
    if tl.program_id(0) == 0:
        tl.store(offsets, 0)
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        lane = tl.cast(task, tl.int32) * LANES + tl.arange(0, LANES)
        cell = tl.load(cells + lane, mask=lane < pair_count, other=-1)
        inside, point = cell != -1, lane % point_count
        part = point // tl.minimum(part_points, point_count).to(tl.int32)
        start = tl.load(starts + cell * parts + part, mask=inside)
        tl.store(points + start + tl.load(ranks + lane, mask=inside), point, mask=inside)

        is_cell = lane < cell_count
        tl.store(
            offsets + 1 + lane, tl.load(starts + parts + lane * parts, mask=is_cell), mask=is_cell
        )


@jit
def cell_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    cells: Pointer,
    points: Pointer,
    rois: Pointer,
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
    """Fills `cells` `[R, N]` with each point's cell in each RoI, or -1."""
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        _, point, roi = locate_tile(task, point_tiles, box_tasks, POINTS, BOXES)
        tile = _pair_cells(
            points=points,
            point_count=point_count,
            first_point=point,
            rois=rois,
            roi_count=roi_count,
            first_roi=roi,
            origin_level=origin_level,
            out_x=out_x,
            out_y=out_y,
            out_z=out_z,
            POINTS=POINTS,
            BOXES=BOXES,
        )
        start = cells + (roi * point_count + point)
        spots, mask = tile_pointers(
            start, point_count, roi_count - roi, point_count - point, BOXES, POINTS
        )
        tl.store(spots, tl.trans(tile, 1, 0), mask=mask)


@jit
def point_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    count: tl.int32,
    points: Pointer,
    pairs: Pointer,
    point_count: tl.int32,
    LANES: tl.constexpr,
) -> None:
    """The point of each flat index into `[R, N]`."""
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        first = tl.cast(task, tl.int32) * LANES
        position, present = first + tl.arange(0, LANES), lanes_left(first, count, LANES)
        pair = tl.load(pairs + position, mask=present, other=0)
        tl.store(points + position, pair - quotient(pair, point_count) * point_count, mask=present)
