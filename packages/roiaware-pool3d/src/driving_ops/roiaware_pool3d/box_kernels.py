"""The box test on a tile of points and boxes, as the CPU computes it.

Points and boxes come from `as_planes`, so that every load is contiguous.
"""

import triton.language as tl

from ._runtime.accelerator.jit import jit, lanes_left, program_tasks
from ._runtime.accelerator.kernel_types import Pointer, Scalar, Tile
from ._runtime.accelerator.products import cross, dot
from ._runtime.accelerator.sines import cos_and_sin


@jit
def planes_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    point_planes: Pointer,
    box_planes: Pointer,
    points: Pointer,
    point_count: tl.int64,
    point_batch_stride: tl.int64,
    point_stride: tl.int64,
    point_column_stride: tl.int64,
    boxes: Pointer,
    box_count: tl.int64,
    box_batch_stride: tl.int64,
    box_stride: tl.int64,
    box_column_stride: tl.int64,
    tiles: tl.int32,
    LANES: tl.constexpr,
) -> None:
    """`as_planes` on CUDA. A lane converts one point, and the box with the same number."""
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        batch, first = tl.cast(task // tiles, tl.int64), tl.cast(task % tiles, tl.int64) * LANES
        item = first + tl.arange(0, LANES)
        is_point, is_box = item < point_count, item < box_count
        point = points + batch * point_batch_stride + item * point_stride
        for axis in tl.static_range(3):
            value = tl.load(point + axis * point_column_stride, mask=is_point).to(tl.float32)
            tl.store(point_planes + (batch * 3 + axis) * point_count + item, value, mask=is_point)
        if first < box_count:
            box = boxes + batch * box_batch_stride + item * box_stride
            spots = box_planes + batch * 8 * box_count + item
            for column in tl.static_range(6):
                field = tl.load(box + column * box_column_stride, mask=is_box).to(tl.float32)
                tl.store(spots + column * box_count, field, mask=is_box)
            yaw = tl.load(box + 6 * box_column_stride, mask=is_box, other=0.0)
            cos, sin = cos_and_sin(yaw.to(tl.float32))
            tl.store(spots + 6 * box_count, cos, mask=is_box)
            tl.store(spots + 7 * box_count, sin, mask=is_box)


@jit
def read_plane(
    planes: Pointer, plane: tl.constexpr, count: Scalar, first: Scalar, LANES: tl.constexpr
) -> Tile:
    """`LANES` values from `first` on. Past the end they are zero, which makes an empty box."""
    start = planes + (count.to(tl.int64) * plane + first)
    return tl.load(start + tl.arange(0, LANES), mask=lanes_left(first, count, LANES), other=0.0)


@jit
def _is_size(size: Tile) -> Tile:
    return (size > 0.0) & (size < float("inf"))


@jit
def read_boxes(
    boxes: Pointer, count: Scalar, first: Scalar, BOXES: tl.constexpr
) -> tuple[Tile, ...]:
    """x, y, z, two half sizes, height, cosine and sine, as `place_in` takes them."""
    x = read_plane(boxes, 0, count, first, BOXES)
    y = read_plane(boxes, 1, count, first, BOXES)
    z = read_plane(boxes, 2, count, first, BOXES)
    size_x = read_plane(boxes, 3, count, first, BOXES)
    size_y = read_plane(boxes, 4, count, first, BOXES)
    size_z = read_plane(boxes, 5, count, first, BOXES)
    cos = read_plane(boxes, 6, count, first, BOXES)
    sin = read_plane(boxes, 7, count, first, BOXES)
    # A position or a yaw that is not finite fails the box test without help.
    is_solid = _is_size(size_x) & _is_size(size_y) & _is_size(size_z)
    return x, y, z, tl.where(is_solid, size_x * 0.5, 0.0), size_y * 0.5, size_z, cos, sin


@jit
def place_in(
    x: Tile,
    y: Tile,
    z: Tile,
    half_x: Tile,
    half_y: Tile,
    size_z: Tile,
    cos: Tile,
    sin: Tile,
    origin_level: Scalar,
    points: Pointer,
    point_count: Scalar,
    first_point: Scalar,
    POINTS: tl.constexpr,
) -> tuple[Tile, Tile, Tile, Tile]:
    """`[POINTS, boxes]` tiles: whether inside, and the distances from the three low faces.

    `origin_level` is the share of a box's height that lies below its z.
    """
    half_x, half_y, cos, sin = half_x[None, :], half_y[None, :], cos[None, :], sin[None, :]
    centre_z = z + size_z * (0.5 - origin_level)
    dx = read_plane(points, 0, point_count, first_point, POINTS)[:, None] - x[None, :]
    dy = read_plane(points, 1, point_count, first_point, POINTS)[:, None] - y[None, :]
    point_z = read_plane(points, 2, point_count, first_point, POINTS)[:, None]
    along, across = dot(cos, sin, dx, dy), cross(cos, sin, dx, dy)
    inside = (tl.abs(along) < half_x) & (tl.abs(across) < half_y)
    inside = inside & (tl.abs(point_z - centre_z[None, :]) <= (size_z * 0.5)[None, :])
    height = point_z - z[None, :] + (size_z * origin_level)[None, :]
    return inside, along + half_x, across + half_y, height


@jit
def place(
    points: Pointer,
    point_count: Scalar,
    first_point: Scalar,
    boxes: Pointer,
    box_count: Scalar,
    first_box: Scalar,
    origin_level: Scalar,
    POINTS: tl.constexpr,
    BOXES: tl.constexpr,
) -> tuple[Tile, Tile, Tile, Tile]:
    """`place_in` for the `BOXES` boxes from `first_box` on."""
    x, y, z, half_x, half_y, size_z, cos, sin = read_boxes(boxes, box_count, first_box, BOXES)
    inside, depth_x, depth_y, depth_z = place_in(
        x, y, z, half_x, half_y, size_z, cos, sin, origin_level,
        points, point_count, first_point, POINTS,
    )  # fmt: skip
    return inside, depth_x, depth_y, depth_z
