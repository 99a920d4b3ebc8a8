"""The sampling kernels that visit every point for each pick; `SamplingTiling` chooses one.

`clouds` is `[B, lines, points]`: three planes of coordinates, or, if it comes with its `diagonals`,
a matrix of distances. `nearest` is each point's distance to its nearest pick. It is never negative
or NaN, and is 0 past the end of a cloud, where it loses every tie.
"""

import triton.language as tl

from .._runtime.accelerator.jit import jit, lanes_left, program_tasks
from .._runtime.accelerator.row_kernels import put_row, take_row
from ..cloud_kernels import (
    INFINITY,
    float_lanes,
    is_finite,
    load_points,
    squared_length,
    tile_count,
)


@jit
def _load_line(
    line: tl.tensor, count: tl.tensor, other: tl.constexpr, LANES: tl.constexpr
) -> tl.tensor:
    present = lanes_left(0, count, LANES)
    return tl.load(line + tl.arange(0, LANES), mask=present, other=other).to(tl.float32)


@jit
def _before_any_pick(
    cloud: tl.tensor,
    diagonals: tl.tensor,
    batch: tl.tensor,
    points: tl.tensor,
    first: tl.tensor,
    LANES: tl.constexpr,
) -> tl.tensor:
    """`nearest` from `first` on. A point with no distance to itself starts as if already picked."""
    if diagonals is None:
        x, y, z = load_points(cloud + first, points, points - first, LANES)
        usable = is_finite(x, y, z)
    else:
        line = diagonals + (batch * points + first)
        usable = _load_line(line, points - first, float("nan"), LANES) <= INFINITY
    return tl.where(usable, INFINITY, 0.0)


@jit
def _distances_to(
    x: tl.tensor, y: tl.tensor, z: tl.tensor, pick_x: tl.tensor, points: tl.tensor
) -> tl.tensor:
    return squared_length(
        x - tl.load(pick_x), y - tl.load(pick_x + points), z - tl.load(pick_x + points + points)
    )


@jit
def _read_distances(
    cloud: tl.tensor,
    diagonals: tl.tensor,
    points: tl.tensor,
    first: tl.tensor,
    pick: tl.tensor,
    LANES: tl.constexpr,
) -> tl.tensor:
    """From `pick` to the points from `first` on."""
    if diagonals is None:
        x, y, z = load_points(cloud + first, points, points - first, LANES)
        distances = _distances_to(x, y, z, cloud + pick, points)
    else:
        line = cloud + (pick.to(tl.int64) * points + first)
        distances = _load_line(line, points - first, 0.0, LANES)
        distances = tl.where(distances <= 0, 0.0, distances)
    return distances


@jit
def _lanes(LANES: tl.constexpr, NPU: tl.constexpr) -> tl.tensor:
    return float_lanes(LANES) if NPU else tl.arange(0, LANES)


@jit
def furthest(nearest: tl.tensor, places: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    """The greatest distance, and the lowest place that has it."""
    if places.dtype == tl.int32:
        # A warp reduces integers in one instruction, and these floats order as their bits do.
        greatest = tl.max(nearest.to(tl.int32, bitcast=True), 0).to(tl.float32, bitcast=True)
    else:
        greatest = tl.max(nearest, 0)
    return greatest, tl.min(tl.where(nearest == greatest, places, 2**31 - 1), 0).to(tl.int32)


@jit
def resident_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    picks: tl.tensor,
    clouds: tl.tensor,
    diagonals: tl.tensor,
    picks_stride: tl.int32,
    lines: tl.int32,
    points: tl.int32,
    count: tl.int32,
    LANES: tl.constexpr,
    NPU: tl.constexpr,
) -> None:
    lanes = _lanes(LANES, NPU)
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        batch, pick = tl.cast(task, tl.int64), points * 0
        cloud = clouds + batch * lines * points
        nearest = _before_any_pick(cloud, diagonals, batch, points, 0, LANES)
        if diagonals is None:
            x, y, z = load_points(cloud, points, points, LANES)
        tl.store(picks + batch * picks_stride, pick)
        for step in range(1, count):
            if diagonals is None:
                distances = _distances_to(x, y, z, cloud + pick, points)
            else:
                distances = _read_distances(cloud, diagonals, points, 0, pick, LANES)
            nearest = tl.where(distances < nearest, distances, nearest)
            _, pick = furthest(nearest, lanes)
            tl.store(picks + batch * picks_stride + step, pick)


@jit
def _keep(
    nearest: tl.tensor, values: tl.tensor, tile: tl.tensor, mask: tl.tensor, ON_CHIP: tl.constexpr
) -> tl.tensor:
    """`nearest` with a new tile. It is `[tiles, LANES]` if `ON_CHIP`, and otherwise a pointer."""
    LANES: tl.constexpr = values.shape[0]
    if ON_CHIP:
        nearest = put_row(nearest, tile, values, True)
    else:
        tl.store(nearest + tile * LANES + tl.arange(0, LANES), values, mask=mask)
    return nearest


@jit
def _start(
    nearest: tl.tensor,
    cloud: tl.tensor,
    diagonals: tl.tensor,
    batch: tl.tensor,
    points: tl.tensor,
    begin: tl.tensor,
    length: tl.tensor,
    LANES: tl.constexpr,
    ON_CHIP: tl.constexpr,
) -> tl.tensor:
    """Sets `nearest` up for `length` points from `begin`."""
    for turn in range(tile_count(length, LANES)):
        tile = tl.cast(turn, tl.int32)
        first = begin + tile * LANES
        values = _before_any_pick(cloud, diagonals, batch, points, first, LANES)
        nearest = _keep(nearest, values, tile, lanes_left(first, points, LANES), ON_CHIP)
    return nearest


@jit
def _sweep(
    nearest: tl.tensor,
    cloud: tl.tensor,
    diagonals: tl.tensor,
    points: tl.tensor,
    begin: tl.tensor,
    length: tl.tensor,
    pick: tl.tensor,
    LANES: tl.constexpr,
    ON_CHIP: tl.constexpr,
    NPU: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """Counts `pick` in for `length` points from `begin`. Returns `nearest` and its `furthest`."""
    if not ON_CHIP:
        tl.debug_barrier()  # what was stored is about to be loaded
    lanes = _lanes(LANES, NPU)
    greatest, places = tl.zeros((LANES,), tl.float32), lanes
    for turn in range(tile_count(length, LANES)):
        tile = tl.cast(turn, tl.int32)
        first = begin + tile * LANES
        present = lanes_left(first, points, LANES)
        if ON_CHIP:
            before = take_row(nearest, tile)
        else:
            before = tl.load(nearest + tile * LANES + tl.arange(0, LANES), mask=present, other=0.0)
        distances = _read_distances(cloud, diagonals, points, first, pick, LANES)
        now = tl.where(distances < before, distances, before)
        places = tl.where(now > greatest, tile * LANES + lanes, places)
        greatest = tl.where(now > greatest, now, greatest)
        # A pick changes few distances, but the NPU stores whole runs only.
        nearest = _keep(nearest, now, tile, present if NPU else distances < before, ON_CHIP)
    distance, place = furthest(greatest, places)
    return nearest, distance, begin + place


@jit
def sweeping_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    picks: tl.tensor,
    clouds: tl.tensor,
    diagonals: tl.tensor,
    picks_stride: tl.int32,
    lines: tl.int32,
    points: tl.int32,
    nearest: tl.tensor,
    count: tl.int32,
    LANES: tl.constexpr,
    KEPT: tl.constexpr,
    NPU: tl.constexpr,
) -> None:
    """`nearest` is room for `[B, points]` distances, or None to keep up to `KEPT` on chip."""
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        batch, pick = tl.cast(task, tl.int64), points * 0
        cloud = clouds + batch * lines * points
        if KEPT > 0:
            # A constant would be made once and copied for each task, and two do not fit.
            own = tl.broadcast_to(batch.to(tl.float32), (KEPT // LANES, LANES))
        else:
            own = nearest + batch * points
        own = _start(own, cloud, diagonals, batch, points, 0, points, LANES, KEPT > 0)
        tl.store(picks + batch * picks_stride, pick)
        for step in range(1, count):
            own, _, pick = _sweep(
                own, cloud, diagonals, points, 0, points, pick, LANES, KEPT > 0, NPU
            )
            tl.store(picks + batch * picks_stride + step, pick)


@jit
def stepping_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    picks: tl.tensor,
    clouds: tl.tensor,
    diagonals: tl.tensor,
    picks_stride: tl.int32,
    lines: tl.int32,
    points: tl.int32,
    nearest: tl.tensor,
    distances: tl.tensor,
    indices: tl.tensor,
    next_distances: tl.tensor,
    next_indices: tl.tensor,
    step: tl.int32,
    parts: tl.int32,
    points_per_part: tl.int32,
    LANES: tl.constexpr,
    PARTS: tl.constexpr,
) -> None:
    """Picks from the parts' furthest points, `[B, parts]`, and finds them for the next launch."""
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        batch = (tl.cast(task, tl.int32) // parts).to(tl.int64)
        part = tl.cast(task, tl.int32) % parts
        rivals = distances + batch * parts + tl.arange(0, PARTS)
        reaches = tl.load(rivals, mask=lanes_left(0, parts, PARTS), other=0.0)
        _, winner = furthest(reaches, float_lanes(PARTS))
        pick = tl.load(indices + batch * parts + winner)
        if part == 0:
            tl.store(picks + batch * picks_stride + step, pick)
        begin = part * points_per_part
        length = tl.minimum(points_per_part, points - begin)
        cloud, own = clouds + batch * lines * points, nearest + (batch * points + begin)
        if step == 0:
            own = _start(own, cloud, diagonals, batch, points, begin, length, LANES, False)
        own, distance, index = _sweep(
            own, cloud, diagonals, points, begin, length, pick, LANES, False, True
        )
        tl.store(next_distances + task, distance)
        tl.store(next_indices + task, index)
