"""The box test on a tile of points and boxes, as the CPU computes it.

Points and boxes come as `point_planes` and `box_planes`, so that every load is contiguous.
"""

import triton.language as tl

from ._runtime.accelerator.jit import jit, lanes_left


@jit
def read_plane(
    planes: tl.tensor, plane: tl.constexpr, count: tl.tensor, first: tl.tensor, LANES: tl.constexpr
) -> tl.tensor:
    """`LANES` values from `first` on. Past the end they are zero, which makes an empty box."""
    start = planes + (count.to(tl.int64) * plane + first)
    return tl.load(start + tl.arange(0, LANES), mask=lanes_left(first, count, LANES), other=0.0)


@jit
def _is_size(size: tl.tensor) -> tl.tensor:
    return (size > 0.0) & (size < float("inf"))


@jit
def place(
    points: tl.tensor,
    point_count: tl.tensor,
    first_point: tl.tensor,
    boxes: tl.tensor,
    box_count: tl.tensor,
    first_box: tl.tensor,
    origin_level: tl.tensor,
    POINTS: tl.constexpr,
    BOXES: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor, tl.tensor, tl.tensor]:
    """`[POINTS, BOXES]` tiles: whether inside, and the distances from the three low faces.

    `origin_level` is the share of a box's height that lies below its z.
    """
    x = read_plane(boxes, 0, box_count, first_box, BOXES)
    y = read_plane(boxes, 1, box_count, first_box, BOXES)
    z = read_plane(boxes, 2, box_count, first_box, BOXES)
    size_x = read_plane(boxes, 3, box_count, first_box, BOXES)
    size_y = read_plane(boxes, 4, box_count, first_box, BOXES)
    size_z = read_plane(boxes, 5, box_count, first_box, BOXES)
    cos = read_plane(boxes, 6, box_count, first_box, BOXES)[None, :]
    sin = read_plane(boxes, 7, box_count, first_box, BOXES)[None, :]
    # A position or a yaw that is not finite fails the comparisons below without help.
    is_solid = _is_size(size_x) & _is_size(size_y) & _is_size(size_z)
    half_x = tl.where(is_solid, size_x * 0.5, 0.0)[None, :]
    half_y = (size_y * 0.5)[None, :]
    centre_z = z + size_z * (0.5 - origin_level)

    dx = read_plane(points, 0, point_count, first_point, POINTS)[:, None] - x[None, :]
    dy = read_plane(points, 1, point_count, first_point, POINTS)[:, None] - y[None, :]
    point_z = read_plane(points, 2, point_count, first_point, POINTS)[:, None]
    along, across = dx * cos + dy * sin, dy * cos - dx * sin
    inside = (tl.abs(along) < half_x) & (tl.abs(across) < half_y)
    inside = inside & (tl.abs(point_z - centre_z[None, :]) <= (size_z * 0.5)[None, :])
    height = point_z - z[None, :] + (size_z * origin_level)[None, :]
    return inside, along + half_x, across + half_y, height
