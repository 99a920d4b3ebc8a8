"""The Triton kernels for `ball_query`. A scan ends as soon as all its balls are full.

`centres` and `points` are totals over all the clouds, and `count` is the size of a ball. Only
stacked clouds have `centre_counts` and `point_counts`, and only their empty balls begin with -1.
"""

import triton.language as tl

from .._runtime.accelerator.jit import jit, program_tasks
from .._runtime.accelerator.kernel_types import OptionalPointer, Pointer, Scalar, Tile
from .._runtime.accelerator.row_kernels import tile_pointers
from ..cloud_kernels import (
    float_lanes,
    integer_row_sums,
    load_points,
    load_rows,
    locate_rows,
    loop_bound,
    pair_distances,
    tile_count,
)

# The NPU keeps this many neighbours of a centre on chip, and scans again for more.
SLOTS = tl.constexpr(64)


@jit
def _in_ball(distance: Tile, min_radius: Scalar, max_radius: Scalar) -> Tile:
    inner, outer = min_radius * min_radius, max_radius * max_radius
    return ((distance >= inner) & (distance < outer)) | (distance == 0)


@jit
def _hit_bits(
    xs: Pointer,
    count: Scalar,
    centre_x: Tile,
    centre_y: Tile,
    centre_z: Tile,
    min_radius: Scalar,
    max_radius: Scalar,
    POINTS: tl.constexpr,
) -> Tile:
    """For each centre, a bit for each of `count` rows of `xs` that is in its ball."""
    x, y, z = load_rows(xs, count, POINTS)
    inside = _in_ball(pair_distances(x, y, z, centre_x, centre_y, centre_z), min_radius, max_radius)
    return tl.sum(tl.where(inside, 1 << tl.arange(0, POINTS)[:, None], 0), 0)


@jit
def _lowest_bit(bits: Tile) -> Tile:
    """The position of the lowest set bit, read from the exponent of that bit as a float."""
    return ((bits & -bits).to(tl.float32).to(tl.int32, bitcast=True) >> 23) - 127


@jit
def lane_ball_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    result: Pointer,
    xyz: Pointer,
    center_xyz: Pointer,
    centre_counts: OptionalPointer,
    point_counts: OptionalPointer,
    min_radius: tl.float32,
    max_radius: tl.float32,
    clouds: tl.int32,
    centres: tl.int32,
    points: tl.int32,
    count: tl.int32,
    CENTRES: tl.constexpr,
    POINTS: tl.constexpr,
) -> None:
    """For CUDA: a thread has a centre, notes a tile's hits as bits, and stores them one by one."""
    lanes = tl.arange(0, CENTRES)
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        centre, own_centres, first_point, own_points = locate_rows(
            task, centre_counts, point_counts, clouds, centres, points, CENTRES
        )
        x, y, z = load_rows(center_xyz + centre * 3, own_centres, CENTRES)
        balls = result + (centre + lanes) * count
        found = tl.where(lanes < own_centres, 0, count)
        padding = tl.zeros((CENTRES,), tl.int32)
        first = first_point * 0
        while (first < own_points) & (tl.min(found, 0) < count):
            xs, left = xyz + (first_point + first) * 3, own_points - first
            if left >= POINTS:  # a constant count takes the masks off the loads
                hits = _hit_bits(xs, POINTS, x, y, z, min_radius, max_radius, POINTS)
            else:
                hits = _hit_bits(xs, left, x, y, z, min_radius, max_radius, POINTS)
            hits = tl.where(found < count, hits, 0)
            while tl.max(hits, 0) > 0:
                index, is_hit = first.to(tl.int32) + _lowest_bit(hits), hits > 0
                tl.store(balls + found, index, mask=is_hit)
                padding = tl.where(is_hit & (found == 0), index, padding)
                found += is_hit.to(tl.int32)
                hits = tl.where(found < count, hits & (hits - 1), 0)
            first += POINTS
        for slot in range(tl.min(found, 0), count):
            spare = padding if centre_counts is None else tl.where(slot == 0, -1, padding)
            tl.store(balls + slot, spare, mask=found <= slot)


@jit
def _append(
    neighbours: Tile, found: Tile, inside: Tile, first: Scalar, size: Scalar
) -> tuple[Tile, Tile]:
    """Adds the points that are `inside` to each centre's `neighbours`, of which it has `found`.

    The tile of points starts at index `first`, and a centre needs `size` neighbours. Returns the
    new `neighbours` and `found`; the slots from `found` on hold arbitrary values.
    """
    NO_HIT: tl.constexpr = inside.shape[1]
    hits = tl.where(inside, float_lanes(NO_HIT)[None, :], NO_HIT)
    wanted = tl.minimum(tl.sum(tl.where(inside, 1.0, 0.0), 1).to(tl.int32), size - found)
    turn_of_slot = tl.arange(0, SLOTS)[None, :] - found[:, None]
    for turn in range(loop_bound(tl.max(wanted.to(tl.float32), 0).to(tl.int32))):
        lane = tl.min(hits, 1)[:, None]
        neighbours = tl.where(turn_of_slot == turn, first + lane.to(tl.int32), neighbours)
        hits = tl.where(hits == lane, NO_HIT, hits)
    return neighbours, found + wanted


@jit
def tile_ball_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    result: Pointer,
    planes: Pointer,
    centre_planes: Pointer,
    centre_counts: OptionalPointer,
    point_counts: OptionalPointer,
    min_radius: tl.float32,
    max_radius: tl.float32,
    clouds: tl.int32,
    centres: tl.int32,
    points: tl.int32,
    count: tl.int32,
    CENTRES: tl.constexpr,
    POINTS: tl.constexpr,
) -> None:
    """For the NPU, which scatters slowly: balls fill on chip and are written as a tile."""
    slots = float_lanes(SLOTS)[None, :]
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        centre, own_centres, first_point, own_points = locate_rows(
            task, centre_counts, point_counts, clouds, centres, points, CENTRES
        )
        centre_x, centre_y, centre_z = load_points(
            centre_planes + centre, centres, own_centres, CENTRES
        )
        present = float_lanes(CENTRES) < own_centres.to(tl.float32)
        padding = tl.zeros((CENTRES,), tl.int32)
        for scan in range(tile_count(count, SLOTS)):
            slot = tl.cast(scan, tl.int32) * SLOTS
            size = tl.minimum(count - slot, SLOTS)
            neighbours = tl.zeros((CENTRES, SLOTS), tl.int32)
            # A negative start drops the hits that earlier scans wrote. Spare lanes start full.
            found = tl.where(present, -slot, size)
            for tile in range(tl.where(slot < own_points, tile_count(own_points, POINTS), 0)):
                if tl.min(found.to(tl.float32), 0) < size:
                    first = tl.cast(tile, tl.int32) * POINTS
                    xs = planes + (first_point + first)
                    x, y, z = load_points(xs, points, own_points - first, POINTS)
                    distance = pair_distances(centre_x, centre_y, centre_z, x, y, z)
                    inside = _in_ball(distance, min_radius, max_radius)
                    neighbours, found = _append(neighbours, found, inside, first, size)
            filled = slots < found.to(tl.float32)[:, None]
            is_first = slots + slot == 0
            padding += integer_row_sums(tl.where(filled & is_first, neighbours, 0))
            spare = padding[:, None]
            if centre_counts is not None:
                spare = tl.where(is_first, -1, spare)
            start = result + (centre * count + slot)
            places, mask = tile_pointers(start, count, own_centres, size, CENTRES, SLOTS)
            tl.store(places, tl.where(filled, neighbours, spare), mask=mask)
