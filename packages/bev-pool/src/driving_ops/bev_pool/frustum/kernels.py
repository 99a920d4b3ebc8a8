"""The Triton kernel for `frustum_points`."""

import triton.language as tl

from .._runtime.accelerator.jit import jit, lanes_left, locate_tile, program_tasks


@jit
def _solve(
    matrix: tl.tensor, x: tl.tensor, y: tl.tensor, z: tl.tensor
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """`inverse(matrix) @ (x, y, z)` by the adjugate, for a pointer to a 3 x 3 matrix."""
    a, b, c = tl.load(matrix), tl.load(matrix + 1), tl.load(matrix + 2)
    d, e, f = tl.load(matrix + 3), tl.load(matrix + 4), tl.load(matrix + 5)
    g, h, i = tl.load(matrix + 6), tl.load(matrix + 7), tl.load(matrix + 8)
    scale = tl.div_rn(1.0, a * (e * i - f * h) + d * (c * h - b * i) + g * (b * f - c * e))
    return (
        ((e * i - f * h) * x + (c * h - b * i) * y + (b * f - c * e) * z) * scale,
        ((f * g - d * i) * x + (a * i - c * g) * y + (c * d - a * f) * z) * scale,
        ((d * h - e * g) * x + (b * g - a * h) * y + (a * e - b * d) * z) * scale,
    )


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
    """A task is a tile of the pixels of one camera at one depth."""
    lanes = tl.arange(0, LANES)
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        plane, first, _ = locate_tile(task, tiles_per_plane, 1, LANES, 1)
        camera = plane // depth_count
        pixel = first.to(tl.int32) + lanes
        row = pixel // width
        u = (pixel - row * width).to(tl.float32) * column_step
        v = row.to(tl.float32) * row_step
        depth = tl.load(depths + plane % depth_count) + tl.full((LANES,), 0, tl.float32)
        if post_trans is not None:
            u -= tl.load(post_trans + camera * 3)
            v -= tl.load(post_trans + camera * 3 + 1)
            depth -= tl.load(post_trans + camera * 3 + 2)
        if post_rots is not None:
            u, v, depth = _solve(post_rots + camera * 9, u, v, depth)
        x, y, z = _solve(intrinsics + camera * 9, u * depth, v * depth, depth)
        present = lanes_left(first, height * width, LANES)
        for axis in tl.static_range(3):
            pose = camera_to_ego + camera * 16 + axis * 4
            turned = tl.load(pose) * x + tl.load(pose + 1) * y + tl.load(pose + 2) * z
            targets = points + ((plane * height * width + first) * 3 + axis) + lanes * 3
            tl.store(targets, turned + tl.load(pose + 3), mask=present)
