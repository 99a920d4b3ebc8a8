"""The sampling kernels that visit every point for each pick; `SamplingTiling` chooses one.

`clouds` is `[B, lines, points]`: three planes of coordinates, or, if it comes with its `diagonals`,
a matrix of distances. `nearest` is each point's distance to its nearest pick, and is never NaN. It
starts infinite, so the first usable point is the first pick, and again once every distance is 0.
"""

from typing import TypeAlias

import triton.language as tl

from .._runtime.accelerator.jit import jit, lanes_left, program_tasks
from .._runtime.accelerator.kernel_types import OptionalPointer, Pointer, Scalar, Tile
from .._runtime.accelerator.row_kernels import put_row, take_row
from ..cloud_kernels import (
    INFINITY,
    float_lanes,
    is_finite,
    load_points,
    squared_length,
    tile_count,
)

# `nearest` of a point that is not finite, or lies past the end of its cloud: below any real one.
UNUSABLE = tl.constexpr(-1.0)
# `nearest` as `[tiles, LANES]` where `ON_CHIP` is set, and otherwise its address in memory.
TileOrPointer: TypeAlias = Tile


@jit
def _load_line(line: Pointer, count: Scalar, other: tl.constexpr, LANES: tl.constexpr) -> Tile:
    present = lanes_left(0, count, LANES)
    return tl.load(line + tl.arange(0, LANES), mask=present, other=other).to(tl.float32)


@jit
def _before_any_pick(
    cloud: Pointer,
    diagonals: OptionalPointer,
    batch: Scalar,
    points: Scalar,
    first: Scalar,
    LANES: tl.constexpr,
) -> Tile:
    """`nearest` from `first` on. In a matrix, a point is usable unless its diagonal is NaN."""
    if diagonals is None:
        x, y, z = load_points(cloud + first, points, points - first, LANES)
        usable = is_finite(x, y, z)
    else:
        line = diagonals + (batch * points + first)
        usable = _load_line(line, points - first, float("nan"), LANES) <= INFINITY
    return tl.where(usable, INFINITY, UNUSABLE)


@jit
def _distances_to(x: Tile, y: Tile, z: Tile, pick_x: Pointer, points: Scalar) -> Tile:
    """Squared, to the point whose x is at `pick_x`, in planes of `points` values."""
    return squared_length(
        x - tl.load(pick_x), y - tl.load(pick_x + points), z - tl.load(pick_x + points + points)
    )


@jit
def _read_distances(
    cloud: Pointer,
    diagonals: OptionalPointer,
    points: Scalar,
    first: Scalar,
    pick: Scalar,
    LANES: tl.constexpr,
) -> Tile:
    """The distances of `LANES` points, starting at `first`, from the point `pick`."""
    if diagonals is None:
        x, y, z = load_points(cloud + first, points, points - first, LANES)
        distances = _distances_to(x, y, z, cloud + pick, points)
    else:
        line = cloud + (pick.to(tl.int64) * points + first)
        distances = _load_line(line, points - first, 0.0, LANES)
        distances = tl.where(distances <= 0, 0.0, distances)
    return distances


@jit
def _lanes(LANES: tl.constexpr, NPU: tl.constexpr) -> Tile:
    return float_lanes(LANES) if NPU else tl.arange(0, LANES)


@jit
def furthest(nearest: Tile, places: Tile) -> tuple[Scalar, Scalar]:
    """The greatest distance, and the lowest place that has it."""
    if places.dtype == tl.int32:
        # A warp reduces integers in one instruction. With a single negative value among them,
        # floats order as their bits do.
        greatest = tl.max(nearest.to(tl.int32, bitcast=True), 0).to(tl.float32, bitcast=True)
    else:
        greatest = tl.max(nearest, 0)
    return greatest, tl.min(tl.where(nearest == greatest, places, 2**31 - 1), 0).to(tl.int32)


@jit
def resident_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    picks: Pointer,
    clouds: Pointer,
    diagonals: OptionalPointer,
    picks_stride: tl.int32,
    lines: tl.int32,
    points: tl.int32,
    count: tl.int32,
    LANES: tl.constexpr,
    NPU: tl.constexpr,
) -> None:
    """For a cloud that fits in `LANES`, and so stays on chip from the first pick to the last."""
    lanes = _lanes(LANES, NPU)
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        batch = tl.cast(task, tl.int64)
        cloud = clouds + batch * lines * points
        nearest = _before_any_pick(cloud, diagonals, batch, points, first=0, LANES=LANES)
        if diagonals is None:
            x, y, z = load_points(cloud, points, points, LANES)
        _, pick = furthest(nearest, lanes)
        tl.store(picks + batch * picks_stride, pick)
        for step in range(1, count):
            if diagonals is None:
                distances = _distances_to(x, y, z, cloud + pick, points)
            else:
                distances = _read_distances(
                    cloud, diagonals, points, first=0, pick=pick, LANES=LANES
                )
            nearest = tl.where(distances < nearest, distances, nearest)
            _, pick = furthest(nearest, lanes)
            tl.store(picks + batch * picks_stride + step, pick)


@jit
def _keep(
    nearest: TileOrPointer, values: Tile, tile: Scalar, mask: Tile, ON_CHIP: tl.constexpr
) -> TileOrPointer:
    """`nearest`, with `values` written as its tile number `tile`."""
    LANES: tl.constexpr = values.shape[0]
    if ON_CHIP:
        nearest = put_row(nearest, tile, values, NPU=True)
    else:
        tl.store(nearest + tile * LANES + tl.arange(0, LANES), values, mask=mask)
    return nearest


@jit
def _further(greatest: Tile, places: Tile, distances: Tile, new_places: Tile) -> tuple[Tile, Tile]:
    """Each lane's greatest distance and its place, given one more tile. A tie keeps the earlier."""
    is_further = distances > greatest
    return tl.where(is_further, distances, greatest), tl.where(is_further, new_places, places)


@jit
def _start(
    nearest: TileOrPointer,
    cloud: Pointer,
    diagonals: OptionalPointer,
    batch: Scalar,
    points: Scalar,
    begin: Scalar,
    length: Scalar,
    LANES: tl.constexpr,
    ON_CHIP: tl.constexpr,
    NPU: tl.constexpr,
) -> tuple[TileOrPointer, Scalar, Scalar]:
    """Sets `nearest` up for `length` points from `begin`. Returns it and its `furthest`."""
    lanes = _lanes(LANES, NPU)
    greatest, places = tl.full((LANES,), UNUSABLE, tl.float32), lanes
    for turn in range(tile_count(length, LANES)):
        tile = tl.cast(turn, tl.int32)
        first = begin + tile * LANES
        values = _before_any_pick(cloud, diagonals, batch, points, first, LANES)
        greatest, places = _further(greatest, places, values, tile * LANES + lanes)
        nearest = _keep(nearest, values, tile, lanes_left(first, points, LANES), ON_CHIP)
    distance, place = furthest(greatest, places)
    return nearest, distance, begin + place


@jit
def _sweep(
    nearest: TileOrPointer,
    cloud: Pointer,
    diagonals: OptionalPointer,
    points: Scalar,
    pick: Scalar,
    begin: Scalar,
    length: Scalar,
    LANES: tl.constexpr,
    ON_CHIP: tl.constexpr,
    NPU: tl.constexpr,
) -> tuple[TileOrPointer, Scalar, Scalar]:
    """Lowers `nearest` by `pick` for `length` points from `begin`. Returns as `_start` does."""
    if not ON_CHIP:
        tl.debug_barrier()  # what was stored is about to be loaded
    lanes = _lanes(LANES, NPU)
    greatest, places = tl.full((LANES,), UNUSABLE, tl.float32), lanes
    for turn in range(tile_count(length, LANES)):
        tile = tl.cast(turn, tl.int32)
        first = begin + tile * LANES
        present = lanes_left(first, points, LANES)
        if ON_CHIP:
            before = take_row(nearest, tile)
        else:
            stored = nearest + tile * LANES + tl.arange(0, LANES)
            before = tl.load(stored, mask=present, other=UNUSABLE)
        distances = _read_distances(cloud, diagonals, points, first, pick, LANES)
        now = tl.where(distances < before, distances, before)
        greatest, places = _further(greatest, places, now, tile * LANES + lanes)
        # A pick changes few distances, but the NPU stores whole runs only.
        nearest = _keep(nearest, now, tile, present if NPU else distances < before, ON_CHIP)
    distance, place = furthest(greatest, places)
    return nearest, distance, begin + place


@jit
def sweeping_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    picks: Pointer,
    clouds: Pointer,
    diagonals: OptionalPointer,
    picks_stride: tl.int32,
    lines: tl.int32,
    points: tl.int32,
    nearest: OptionalPointer,
    count: tl.int32,
    LANES: tl.constexpr,
    KEPT: tl.constexpr,
    NPU: tl.constexpr,
) -> None:
    """`nearest` is room for `[B, points]` distances, or None to keep up to `KEPT` on chip."""
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        batch = tl.cast(task, tl.int64)
        cloud = clouds + batch * lines * points
        if KEPT > 0:
            # `_start` overwrites this. The compiler would keep a constant tile beside its copy
            # for each task, and the buffer has no room for both.
            own = tl.broadcast_to(batch.to(tl.float32), (KEPT // LANES, LANES))
        else:
            own = nearest + batch * points
        own, _, pick = _start(
            own,
            cloud,
            diagonals,
            batch,
            points,
            begin=0,
            length=points,
            LANES=LANES,
            ON_CHIP=KEPT > 0,
            NPU=NPU,
        )
        tl.store(picks + batch * picks_stride, pick)
        for step in range(1, count):
            own, _, pick = _sweep(
                own,
                cloud,
                diagonals,
                points,
                pick,
                begin=0,
                length=points,
                LANES=LANES,
                ON_CHIP=KEPT > 0,
                NPU=NPU,
            )
            tl.store(picks + batch * picks_stride + step, pick)


@jit
def stepping_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    picks: Pointer,
    clouds: Pointer,
    diagonals: OptionalPointer,
    picks_stride: tl.int32,
    lines: tl.int32,
    points: tl.int32,
    nearest: Pointer,
    distances: Pointer,
    indices: Pointer,
    next_distances: Pointer,
    next_indices: Pointer,
    step: tl.int32,
    parts: tl.int32,
    points_per_part: tl.int32,
    LANES: tl.constexpr,
    PARTS: tl.constexpr,
) -> None:
    """Makes pick `step`, for the NPU, whose cores each take a part of a cloud.

    `indices` and `distances`, `[B, parts]`, give each part's furthest point, and the furthest of
    those is the pick. Each task then writes its part's new one for the next launch. Step -1 picks
    nothing, and only sets all this up.
    """
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        batch = (tl.cast(task, tl.int32) // parts).to(tl.int64)
        part = tl.cast(task, tl.int32) % parts
        begin = part * points_per_part
        length = tl.minimum(points_per_part, points - begin)
        cloud, own = clouds + batch * lines * points, nearest + (batch * points + begin)
        if step < 0:
            _own, distance, index = _start(
                own, cloud, diagonals, batch, points, begin, length, LANES, ON_CHIP=False, NPU=True
            )
            tl.store(next_distances + task, distance)
            tl.store(next_indices + task, index)
        else:
            of_parts = distances + batch * parts + tl.arange(0, PARTS)
            rivals = tl.load(of_parts, mask=lanes_left(0, parts, PARTS), other=UNUSABLE)
            _, winner = furthest(rivals, float_lanes(PARTS))
            pick = tl.load(indices + batch * parts + winner)
            if part == 0:
                tl.store(picks + batch * picks_stride + step, pick)
            _own, distance, index = _sweep(
                own, cloud, diagonals, points, pick, begin, length, LANES, ON_CHIP=False, NPU=True
            )
            tl.store(next_distances + task, distance)
            tl.store(next_indices + task, index)
