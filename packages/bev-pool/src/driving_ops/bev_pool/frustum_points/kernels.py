"""The Triton kernel for `frustum_points`."""

import triton.language as tl

from .._runtime.accelerator.jit import divide, jit, lanes_left, locate_tile, program_tasks, quotient
from .._runtime.accelerator.kernel_types import OptionalPointer, Pointer, Tile
from .._runtime.accelerator.products import cross, dot_3d, unfused_product


@jit
def _zeros(LANES: tl.constexpr) -> Tile:
    """Zeros that the compiler cannot fold away, so that a sum with them stays a vector.

    Huawei's compiler fails on chains of scalar float arithmetic and on a scalar division.
    """
    return tl.arange(0, LANES).to(tl.float32) * 0.0


@jit
def _spread(value: Pointer, LANES: tl.constexpr) -> Tile:
    """Loads `value` into every lane."""
    return tl.load(value) + _zeros(LANES)


@jit
def _solve(
    matrix: Pointer, x: Tile, y: Tile, z: Tile, LANES: tl.constexpr
) -> tuple[Tile, Tile, Tile]:
    """`inverse(matrix) @ (x, y, z)` by the adjugate, for a pointer to a 3 x 3 matrix."""
    a, b, c = _spread(matrix, LANES), _spread(matrix + 1, LANES), _spread(matrix + 2, LANES)
    d, e, f = _spread(matrix + 3, LANES), _spread(matrix + 4, LANES), _spread(matrix + 5, LANES)
    g, h, i = _spread(matrix + 6, LANES), _spread(matrix + 7, LANES), _spread(matrix + 8, LANES)
    of_a, of_d, of_g = cross(e, f, h, i), cross(c, b, i, h), cross(b, c, e, f)  # cofactors
    of_b, of_e, of_h = cross(f, d, i, g), cross(a, c, g, i), cross(c, a, f, d)
    of_c, of_f, of_i = cross(d, e, g, h), cross(b, a, h, g), cross(a, b, d, e)
    determinant = dot_3d(a, d, g, of_a, of_d, of_g)
    return (
        divide(dot_3d(of_a, of_d, of_g, x, y, z), determinant),
        divide(dot_3d(of_b, of_e, of_h, x, y, z), determinant),
        divide(dot_3d(of_c, of_f, of_i, x, y, z), determinant),
    )


@jit
def _column(top: Pointer, row: Tile) -> Tile:
    """Each lane's `row`, 0 to 2, of the column of a 4 x 4 matrix that begins at `top`."""
    return tl.where(row == 0, tl.load(top), tl.where(row == 1, tl.load(top + 4), tl.load(top + 8)))


@jit
def _to_ego(
    intrinsics: Pointer, pose: Pointer, axis: Tile, u: Tile, v: Tile, w: Tile, LANES: tl.constexpr
) -> Tile:
    """Each lane's `axis` of the direction, in the ego frame, of the homogeneous pixel (u, v, w)."""
    x, y, z = _solve(intrinsics, u, v, w, LANES)
    return dot_3d(_column(pose, axis), _column(pose + 1, axis), _column(pose + 2, axis), x, y, z)


@jit
def frustum_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    points: Pointer,
    intrinsics: Pointer,
    camera_to_ego: Pointer,
    depths: Pointer,
    post_rots: OptionalPointer,
    post_trans: OptionalPointer,
    depth_count: tl.int32,
    height: tl.int32,
    width: tl.int32,
    image_height: tl.int32,
    image_width: tl.int32,
    row_step: tl.float32,
    column_step: tl.float32,
    tiles_per_plane: tl.int32,
    depth_tiles: tl.int32,
    LANES: tl.constexpr,
    DEPTHS: tl.constexpr,
) -> None:
    """A task writes one tile of a camera's `[h, w, 3]` plane, at up to `DEPTHS` depths.

    Each lane computes one coordinate, so the stores are contiguous. All floats have one dtype.

    Undoing the augmentation is linear in the depth d, so the matrices are applied only once: a
    coordinate is `(scale + d * scale_step) * (ray + d * ray_step) + position`, as on the CPU.
    """
    lanes = tl.arange(0, LANES)
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        camera, first, first_depth = locate_tile(task, tiles_per_plane, depth_tiles, LANES, DEPTHS)
        element = (first % 3).to(tl.int32) + lanes
        within = quotient(element, 3)
        pixel, axis = (first // 3).to(tl.int32) + within, element - within * 3
        row = quotient(pixel, width)
        column = pixel - row * width
        if points.dtype.element_ty == tl.float64:  # the steps arrive rounded to float32
            u = column.to(tl.float64) * (image_width - 1) / tl.maximum(width - 1, 1)
            v = row.to(tl.float64) * (image_height - 1) / tl.maximum(height - 1, 1)
        else:
            u = unfused_product(column.to(tl.float32), column_step)
            v = unfused_product(row.to(tl.float32), row_step)
        depth_shift = _zeros(LANES)
        if post_trans is not None:
            u -= tl.load(post_trans + camera * 3)
            v -= tl.load(post_trans + camera * 3 + 1)
            depth_shift += tl.load(post_trans + camera * 3 + 2)
        lens, pose = intrinsics + camera * 9, camera_to_ego + camera * 16
        zeros = tl.zeros_like(u)
        if post_rots is not None:
            undo = post_rots + camera * 9
            u, v, scale = _solve(undo, u, v, zeros, LANES)
            u_step, v_step, scale_step = _solve(undo, zeros, zeros, zeros + 1, LANES)
            ray_step = _to_ego(lens, pose, axis, u_step, v_step, zeros, LANES)
        ray = _to_ego(lens, pose, axis, u, v, zeros + 1, LANES)
        position = _column(pose + 3, axis)

        plane_size = height.to(tl.int64) * width * 3
        present = lanes_left(first, plane_size, LANES)
        for step in range(tl.minimum(depth_count - first_depth, DEPTHS).to(tl.int32)):
            depth = tl.load(depths + first_depth + step) - depth_shift
            if post_rots is None:
                offset = unfused_product(depth, ray)
            else:
                offset = unfused_product(
                    scale + unfused_product(depth, scale_step),
                    ray + unfused_product(depth, ray_step),
                )
            plane = camera * depth_count + first_depth + step
            tl.store(points + (plane * plane_size + first) + lanes, offset + position, mask=present)
