"""Triton kernels for IoU and its gradient. `planes` holds all of boxes a, then all of boxes b."""

import triton.language as tl

from .._runtime.accelerator.jit import divide, jit, lanes_left, locate_tile, program_tasks
from .._runtime.accelerator.kernel_types import Pointer, Tile
from .._runtime.accelerator.products import unfused_product
from .._runtime.accelerator.row_kernels import tile_pointers
from ..overlap_kernels import (
    clamp,
    divisor,
    footprint,
    greater,
    inverse,
    lesser,
    measure,
    pose,
    read_boxes,
    read_plane,
    shared_area,
    shared_height,
)


@jit
def pairwise_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    result: Pointer,
    a_count: tl.int32,
    b_count: tl.int32,
    row_tiles: tl.int32,
    column_tiles: tl.int32,
    planes: Pointer,
    box_numbers: tl.int32,
    uses_height: tl.int32,
    of_a: tl.float32,
    of_b: tl.float32,
    constant: tl.float32,
    origin_level: tl.float32,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    stride = a_count.to(tl.int64) + b_count
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        _, a, b = locate_tile(task, row_tiles, column_tiles, ROWS, COLUMNS)
        values = measure(
            first_a=planes + a,
            a_left=a_count - a,
            first_b=planes + (a_count + b),
            b_left=b_count - b,
            stride=stride,
            box_numbers=box_numbers,
            uses_height=uses_height,
            of_a=of_a,
            of_b=of_b,
            constant=constant,
            origin_level=origin_level,
            A_LANES=ROWS,
            B_LANES=COLUMNS,
            ALIGNED=False,
        )
        start = result + (a * b_count + b)
        spots, mask = tile_pointers(start, b_count, a_count - a, b_count - b, ROWS, COLUMNS)
        tl.store(spots, values, mask=mask)


@jit
def aligned_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    result: Pointer,
    count: tl.int32,
    planes: Pointer,
    box_numbers: tl.int32,
    uses_height: tl.int32,
    of_a: tl.float32,
    of_b: tl.float32,
    constant: tl.float32,
    origin_level: tl.float32,
    LANES: tl.constexpr,
) -> None:
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        first = tl.cast(task, tl.int64) * LANES
        values = measure(
            first_a=planes + first,
            a_left=count - first,
            first_b=planes + (count + first),
            b_left=count - first,
            stride=count.to(tl.int64) * 2,
            box_numbers=box_numbers,
            uses_height=uses_height,
            of_a=of_a,
            of_b=of_b,
            constant=constant,
            origin_level=origin_level,
            A_LANES=LANES,
            B_LANES=LANES,
            ALIGNED=True,
        )
        tl.store(result + first + tl.arange(0, LANES), values, mask=lanes_left(first, count, LANES))


@jit
def _cut(
    middle: Tile,
    step: Tile,
    limit: Tile,
    start: Tile,
    end: Tile,
    weight: Tile,
) -> tuple[Tile, Tile, Tile]:
    """Narrows `[start, end]` to where `|middle + t * step| <= limit`.

    An edge that lies on the limit gets half its `weight`.
    """
    is_on_side = (step == 0.0) & (tl.abs(middle) == limit)
    middle, over_step = tl.where(is_on_side, 0.0, middle), inverse(step)
    low, high = (-limit - middle) * over_step, (limit - middle) * over_step
    start = clamp(lesser(low, high), start, end)
    end = clamp(greater(low, high), start, end)
    return start, end, tl.where(is_on_side, weight * 0.5, weight)


@jit
def _axis_slopes(
    x: Tile,
    y: Tile,
    cos: Tile,
    sin: Tile,
    half_depth: Tile,
    half_length: Tile,
    limit_x: Tile,
    limit_y: Tile,
) -> tuple[Tile, Tile, Tile]:
    """What the two edges across one axis of a box add to the shared area's derivatives.

    The three derivatives are by the position along that axis, the size along it, and the yaw. The
    axis points along `(cos, sin)` in the other box's frame, whose half sizes are the limits.
    csrc/iou/aligned.cpp explains the method.
    """
    moving, growing, turning = tl.zeros_like(x), tl.zeros_like(x), tl.zeros_like(x)
    for edge in range(2):
        side = 1.0 - 2.0 * edge
        start, end, weight = _cut(
            middle=x + side * unfused_product(half_depth, cos),
            step=-side * half_length * sin,
            limit=limit_x,
            start=-1.0,
            end=1.0,
            weight=half_length,
        )
        start, end, weight = _cut(
            middle=y + side * unfused_product(half_depth, sin),
            step=side * half_length * cos,
            limit=limit_y,
            start=start,
            end=end,
            weight=weight,
        )
        length = (end - start) * weight
        moving += side * length
        growing += length * 0.5
        turning -= length * ((start + end) * 0.5 * half_length)
    return moving, growing, turning


@jit
def _step(value: Tile) -> Tile:
    """0 below zero, 1 above it, and a half at zero."""
    return tl.where(value == 0.0, 0.5, tl.where(value > 0.0, 1.0, 0.0))


@jit
def aligned_backward_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    result: Pointer,
    grad: Pointer,
    count: tl.int32,
    planes: Pointer,
    box_numbers: tl.int32,
    uses_height: tl.int32,
    of_a: tl.float32,
    of_b: tl.float32,
    constant: tl.float32,
    origin_level: tl.float32,
    LANES: tl.constexpr,
) -> None:
    """`result` is `[2, box_numbers, count]`. Even tasks take a tile of a, and odd ones of b."""
    count = count.to(tl.int64)
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        is_b = tl.cast(task, tl.int32) % 2
        first = (tl.cast(task, tl.int32) // 2).to(tl.int64) * LANES
        own, other = planes + (is_b * count + first), planes + ((1 - is_b) * count + first)
        left = count - first
        own_x, own_y, half_x, half_y, own_cos, own_sin, own_z, own_height = read_boxes(
            own,
            stride=count * 2,
            left=left,
            box_numbers=box_numbers,
            uses_height=uses_height,
            LANES=LANES,
            NEW_AXIS=None,
        )
        other_x, other_y, limit_x, limit_y, other_cos, other_sin, other_z, other_height = (
            read_boxes(
                other,
                stride=count * 2,
                left=left,
                box_numbers=box_numbers,
                uses_height=uses_height,
                LANES=LANES,
                NEW_AXIS=None,
            )
        )
        x, y, cos, sin = pose(
            own_x - other_x, own_y - other_y, own_cos, own_sin, other_cos, other_sin
        )
        lift = own_z - other_z + (other_height - own_height) * origin_level
        area = shared_area(x, y, cos, sin, half_x, half_y, limit_x, limit_y)
        height = shared_height(lift, own_height, other_height)
        shared, own_area = area * height, footprint(half_x, half_y)

        own_volume, other_volume = own_area * own_height, footprint(limit_x, limit_y) * other_height
        # Multiplying by 0 or 1 picks a vector: ascendnpu-ir 1.1.0 has no `where` on a scalar.
        if_a, if_b = (1 - is_b).to(tl.float32), is_b.to(tl.float32)
        a_volume = own_volume * if_a + other_volume * if_b
        b_volume = own_volume * if_b + other_volume * if_a
        denominator = divisor(shared, a_volume, b_volume, of_a, of_b, constant)
        ratio = divide(shared, denominator)
        scale = tl.where(
            shared > 0.0,
            read_plane(grad + first, stride=count, plane=0, left=left, LANES=LANES),
            0.0,
        )
        # `by_x` is the derivative of the loss by x.
        by_shared = scale * (1.0 + ratio * of_b)
        by_area, by_height = (
            by_shared * divide(height, denominator),
            by_shared * divide(area, denominator),
        )
        by_volume = scale * divide(-(of_a * if_a + of_b * if_b) * ratio, denominator)

        along, grow_x, turn_x = _axis_slopes(
            x,
            y,
            cos=cos,
            sin=sin,
            half_depth=half_x,
            half_length=half_y,
            limit_x=limit_x,
            limit_y=limit_y,
        )
        across, grow_y, turn_y = _axis_slopes(
            x,
            y,
            cos=-sin,
            sin=cos,
            half_depth=half_y,
            half_length=half_x,
            limit_x=limit_x,
            limit_y=limit_y,
        )
        size_x = by_area * grow_x + by_volume * own_height * (half_y * 2.0)
        size_y = by_area * grow_y + by_volume * own_height * (half_x * 2.0)
        spots = result + (is_b * box_numbers * count + first) + tl.arange(0, LANES)
        mask, sizes = lanes_left(0, left, LANES), box_numbers // 2
        tl.store(spots, by_area * (along * own_cos - across * own_sin), mask=mask)
        tl.store(spots + count, by_area * (along * own_sin + across * own_cos), mask=mask)
        tl.store(spots + count * sizes, size_x, mask=mask)
        tl.store(spots + count * (sizes + 1), size_y, mask=mask)
        tl.store(spots + count * (box_numbers - 1), by_area * (turn_x + turn_y), mask=mask)
        if box_numbers == 7:
            bottom, top = _step(lift), _step(other_height - own_height - lift)
            size_z = by_height * (top + (bottom - top) * origin_level) + by_volume * own_area
            tl.store(spots + count * 2, by_height * (top - bottom), mask=mask)
            tl.store(spots + count * 5, size_z * uses_height.to(size_z.dtype), mask=mask)
