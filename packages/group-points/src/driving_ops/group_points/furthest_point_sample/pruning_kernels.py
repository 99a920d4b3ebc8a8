"""The CUDA kernel that samples a large cloud, visiting only the tiles that a pick can change.

A program copies its cloud into tiles of nearby points. For each tile it keeps on chip the bounding
box, and the greatest distance of a point from its nearest pick. A new pick that is at least so far
from the box changes nothing there. Rounding never reverses the order of two distances, so skipping
that tile is exact.
"""

import triton.language as tl

from .._runtime.accelerator.jit import jit, lanes_left, program_tasks
from .._runtime.accelerator.kernel_types import Pointer, Pointers, Scalar, Tile
from ..cloud_kernels import INFINITY, is_finite, squared_length, tile_count
from .kernels import UNUSABLE, furthest

# A tile in memory: x, y, z, the distance to the nearest pick, and the bits of the point's index.
FIELDS = tl.constexpr(5)


@jit
def _with_bounds(
    low: Tile, high: Tile, is_this: Tile, values: Tile, usable: Tile
) -> tuple[Tile, Tile]:
    """The tiles' bounds on one axis, with `is_this` tile's set from its `usable` values."""
    return (
        tl.where(is_this, tl.min(tl.where(usable, values, INFINITY), 0), low),
        tl.where(is_this, tl.max(tl.where(usable, values, -INFINITY), 0), high),
    )


@jit
def _gap(low: Tile, high: Tile, value: Scalar) -> Tile:
    """How far `value` lies outside each tile's bounds."""
    return tl.maximum(tl.maximum(low - value, value - high), 0.0)


@jit
def _visit(
    fields: Pointers, pick_x: Scalar, pick_y: Scalar, pick_z: Scalar
) -> tuple[Scalar, Scalar]:
    """Lowers one tile's distances by a pick, and returns the tile's `furthest`."""
    LANES: tl.constexpr = fields.shape[0]
    x, y, z = tl.load(fields), tl.load(fields + LANES), tl.load(fields + 2 * LANES)
    before = tl.load(fields + 3 * LANES)
    indices = tl.load(fields + 4 * LANES).to(tl.int32, bitcast=True)
    distances = squared_length(x - pick_x, y - pick_y, z - pick_z)
    nearest = tl.where(distances < before, distances, before)
    tl.store(fields + 3 * LANES, nearest)
    distance, index = furthest(nearest, indices)
    return distance, index


@jit
def pruning_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    picks: Pointer,
    xyz: Pointer,
    order: Pointer,
    tiled: Pointer,
    picks_stride: tl.int32,
    points: tl.int32,
    count: tl.int32,
    LANES: tl.constexpr,
    TILES: tl.constexpr,
) -> None:
    """`tiled` is room for `[B, tiles, FIELDS, LANES]`, and `order` says which points go where."""
    lanes, numbers, tiles = tl.arange(0, LANES), tl.arange(0, TILES), tile_count(points, LANES)
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        batch = tl.cast(task, tl.int64)
        cloud, own = xyz + batch * points * 3, tiled + batch * tiles * (FIELDS * LANES) + lanes
        greatest, candidates = tl.full((TILES,), UNUSABLE, tl.float32), tl.zeros((TILES,), tl.int32)
        low_x, low_y, low_z = greatest, greatest, greatest
        high_x, high_y, high_z = greatest, greatest, greatest
        for number in range(tiles):
            first, is_this = number * LANES, numbers == number
            present = lanes_left(first, points, LANES)
            indices = tl.load(order + (batch * points + first) + lanes, mask=present, other=0).to(
                tl.int32
            )
            xs = cloud + indices * 3
            x, y, z = tl.load(xs), tl.load(xs + 1), tl.load(xs + 2)
            usable = present & is_finite(x, y, z)
            nearest, fields = tl.where(usable, INFINITY, UNUSABLE), own + first * FIELDS
            tl.store(fields, x)
            tl.store(fields + LANES, y)
            tl.store(fields + 2 * LANES, z)
            tl.store(fields + 3 * LANES, nearest)
            tl.store(fields + 4 * LANES, indices.to(tl.float32, bitcast=True))
            low_x, high_x = _with_bounds(low_x, high_x, is_this, x, usable)
            low_y, high_y = _with_bounds(low_y, high_y, is_this, y, usable)
            low_z, high_z = _with_bounds(low_z, high_z, is_this, z, usable)
            distance, index = furthest(nearest, indices)
            greatest = tl.where(is_this, distance, greatest)
            candidates = tl.where(is_this, index, candidates)

        _, pick = furthest(greatest, candidates)
        tl.store(picks + batch * picks_stride, pick)
        for step in range(1, count):
            tl.debug_barrier()  # what was stored is about to be loaded
            at = cloud + pick * 3
            pick_x, pick_y, pick_z = tl.load(at), tl.load(at + 1), tl.load(at + 2)
            to_box = squared_length(
                _gap(low_x, high_x, pick_x),
                _gap(low_y, high_y, pick_y),
                _gap(low_z, high_z, pick_z),
            )
            waiting = tl.where(to_box < greatest, numbers, TILES)
            tile = tl.min(waiting, 0)
            while tile < TILES:
                distance, index = _visit(own + tile * (FIELDS * LANES), pick_x, pick_y, pick_z)
                greatest = tl.where(numbers == tile, distance, greatest)
                candidates = tl.where(numbers == tile, index, candidates)
                waiting = tl.where(numbers == tile, TILES, waiting)
                tile = tl.min(waiting, 0)
            _, pick = furthest(greatest, candidates)
            tl.store(picks + batch * picks_stride + step, pick)
