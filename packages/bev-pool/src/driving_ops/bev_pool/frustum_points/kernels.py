"""The Triton kernel for `frustum_points`."""

import triton.language as tl

from .._runtime.accelerator.jit import jit, lanes_left, locate_tile, program_tasks, quotient


@jit
def _spread(value: tl.tensor, LANES: tl.constexpr) -> tl.tensor:
    """A loaded scalar in every lane, in a form that is not folded back to a scalar.

    The Ascend compiler fails on chains of scalar float arithmetic and on a scalar `div_rn`.
    """
    return tl.load(value) + tl.arange(0, LANES).to(tl.float32) * 0.0


@jit
def _solve(
    matrix: tl.tensor, x: tl.tensor, y: tl.tensor, z: tl.tensor, LANES: tl.constexpr
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """`inverse(matrix) @ (x, y, z)` by the adjugate, for a pointer to a 3 x 3 matrix."""
    a, b, c = _spread(matrix, LANES), _spread(matrix + 1, LANES), _spread(matrix + 2, LANES)
    d, e, f = _spread(matrix + 3, LANES), _spread(matrix + 4, LANES), _spread(matrix + 5, LANES)
    g, h, i = _spread(matrix + 6, LANES), _spread(matrix + 7, LANES), _spread(matrix + 8, LANES)
    determinant = a * (e * i - f * h) + d * (c * h - b * i) + g * (b * f - c * e)
    return (
        tl.div_rn((e * i - f * h) * x + (c * h - b * i) * y + (b * f - c * e) * z, determinant),
        tl.div_rn((f * g - d * i) * x + (a * i - c * g) * y + (c * d - a * f) * z, determinant),
        tl.div_rn((d * h - e * g) * x + (b * g - a * h) * y + (a * e - b * d) * z, determinant),
    )


@jit
def _column(top: tl.tensor, row: tl.tensor) -> tl.tensor:
    """Each lane's `row` of a column of a 4 x 4 matrix, without a gather."""
    return tl.where(row == 0, tl.load(top), tl.where(row == 1, tl.load(top + 4), tl.load(top + 8)))


@jit
def frustum_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    points: tl.tensor,
    intrinsics: tl.tensor,
    camera_to_ego: tl.tensor,
    depths: tl.tensor,
    post_rots: tl.tensor,
    post_trans: tl.tensor,
    depth_count: tl.int32,
    height: tl.int32,
    width: tl.int32,
    row_step: tl.float32,
    column_step: tl.float32,
    tiles_per_plane: tl.int32,
    LANES: tl.constexpr,
) -> None:
    """A task is a tile of one camera's plane at one depth, a lane for each x, y and z in turn."""
    lanes = tl.arange(0, LANES)
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        plane, first, _ = locate_tile(task, tiles_per_plane, 1, LANES, 1)
        camera = plane // depth_count
        element = (first % 3).to(tl.int32) + lanes
        within = quotient(element, 3)
        pixel, axis = (first // 3).to(tl.int32) + within, element - within * 3
        row = quotient(pixel, width)
        u = (pixel - row * width).to(tl.float32) * column_step
        v = row.to(tl.float32) * row_step
        depth = _spread(depths + plane % depth_count, LANES)
        if post_trans is not None:
            u -= tl.load(post_trans + camera * 3)
            v -= tl.load(post_trans + camera * 3 + 1)
            depth -= tl.load(post_trans + camera * 3 + 2)
        if post_rots is not None:
            u, v, depth = _solve(post_rots + camera * 9, u, v, depth, LANES)
        x, y, z = _solve(intrinsics + camera * 9, u * depth, v * depth, depth, LANES)
        pose = camera_to_ego + camera * 16
        value = _column(pose, axis) * x + _column(pose + 1, axis) * y + _column(pose + 2, axis) * z
        plane_size = height.to(tl.int64) * width * 3
        targets = points + (plane * plane_size + first) + lanes
        tl.store(
            targets, value + _column(pose + 3, axis), mask=lanes_left(first, plane_size, LANES)
        )
