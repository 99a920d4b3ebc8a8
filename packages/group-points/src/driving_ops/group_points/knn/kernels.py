"""The Triton kernels for `knn` and `three_nn`. Distances exist only a tile at a time.

Both list each centre's `count` points of lowest finite key, the squared distance, with ties to the
lowest index. `result` is `[B, count, M]`; with `distances`, both are `[B, M, count]`. `centres` and
`points` are totals over all the clouds.

A centre's best points so far are a list of `size` entries in no order: `keys`, `indices`, and
`ranks`, which say where each belongs. A scan of the cloud fills up to `SLOTS` of them.
"""

import triton.language as tl

from .._runtime.accelerator.jit import jit, program_tasks
from .._runtime.accelerator.kernel_types import OptionalPointer, Pointer, Scalar, Tile
from .._runtime.accelerator.row_kernels import put_row, tile_pointers
from ..cloud_kernels import (
    INFINITY,
    float_lanes,
    integer_row_sums,
    load_points,
    locate_rows,
    loop_bound,
    pair_distances,
    squared_length,
    tile_count,
)

INFINITY_BITS = tl.constexpr(0x7F800000)


@jit
def _insert(
    keys: Tile,
    indices: Tile,
    ranks: Tile,
    size: Scalar,
    key: Tile,
    index: Tile,
    rank: Tile,
) -> tuple[Tile, Tile, Tile]:
    """The list with a new entry at `rank`. It takes the slot of the worst, so none moves."""
    replaced = (ranks == size - 1) & (rank < size)
    ranks = tl.where(replaced, rank, tl.where((ranks >= rank) & (ranks < size), ranks + 1, ranks))
    return tl.where(replaced, key, keys), tl.where(replaced, index, indices), ranks


@jit
def _comes_after(keys: Tile, lanes: Tile, key: Tile, lane: Tile) -> Tile:
    """Which points rank after the one with `key` at `lane`: the last that a scan listed."""
    return (keys > key) | ((keys == key) & (lanes > lane))


@jit
def _column(result: Pointer, centre: Scalar, columns: Scalar, count: Scalar) -> Pointer:
    """Where a centre's nearest neighbour goes in `[B, count, columns]`."""
    column = centre.to(tl.int32) % columns
    return result + ((centre - column) * count + column)


@jit
def warp_knn_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    result: Pointer,
    distances: OptionalPointer,
    planes: Pointer,
    center_xyz: Pointer,
    clouds: tl.int32,
    centres: tl.int32,
    points: tl.int32,
    count: tl.int32,
    CENTRES: tl.constexpr,
    POINTS: tl.constexpr,
    SLOTS: tl.constexpr,
) -> None:
    """For CUDA: a warp has one centre, and so needs no barrier.

    Keys are the distances' bits, since a warp reduces integers in one instruction.
    """
    lanes = tl.arange(0, POINTS)
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        centre, _, first_point, own_points = locate_rows(
            task,
            row_counts=None,
            point_counts=None,
            clouds=clouds,
            rows=centres,
            points=points,
            ROWS=CENTRES,
        )
        at = center_xyz + centre * 3
        centre_x, centre_y, centre_z = tl.load(at), tl.load(at + 1), tl.load(at + 2)
        last_key, last_index = count * 0, count * 0
        for scan in range(tile_count(count, SLOTS)):
            slot = tl.cast(scan, tl.int32) * SLOTS
            size = tl.minimum(count - slot, SLOTS)
            ranks, indices = tl.arange(0, SLOTS), tl.zeros((SLOTS,), tl.int32)
            keys = tl.where(ranks < size, INFINITY_BITS, 0)
            worst = tl.max(keys, 0)
            for tile in range(tl.where(slot < own_points, tile_count(own_points, POINTS), 0)):
                first = tl.cast(tile, tl.int32) * POINTS
                xs = planes + (first_point + first)
                x, y, z = load_points(xs, points, own_points - first, POINTS)
                distance = squared_length(x - centre_x, y - centre_y, z - centre_z)
                offer = distance.to(tl.int32, bitcast=True) & 0x7FFFFFFF  # NaN may have a sign
                if slot > 0:
                    unlisted = _comes_after(offer, lanes, last_key, last_index - first)
                    offer = tl.where(unlisted, offer, INFINITY_BITS)
                best = tl.min(offer, 0)
                while best < worst:
                    lane = tl.min(tl.where(offer == best, lanes, POINTS), 0)
                    rank = tl.sum(tl.where((ranks < size) & (keys <= best), 1, 0), 0)
                    keys, indices, ranks = _insert(
                        keys, indices, ranks, size, best, first + lane, rank
                    )
                    offer = tl.where(lanes == lane, INFINITY_BITS, offer)
                    best, worst = tl.min(offer, 0), tl.max(keys, 0)
            last_key, last_index = worst, tl.sum(tl.where(ranks == size - 1, indices, 0), 0)
            if distances is None:
                columns = centres // clouds
                below = (slot + ranks).to(tl.int64) * columns
                tl.store(
                    _column(result, centre, columns, count) + below, indices, mask=ranks < size
                )
            else:
                places = centre * count + slot + ranks
                lengths = tl.sqrt_rn(keys.to(tl.float32, bitcast=True))
                tl.store(result + places, indices, mask=ranks < size)
                tl.store(distances + places, lengths, mask=ranks < size)


@jit
def _admit(
    keys: Tile,
    indices: Tile,
    ranks: Tile,
    size: Scalar,
    offer: Tile,
    first: Scalar,
    POINTS: tl.constexpr,
) -> tuple[Tile, Tile, Tile]:
    """Merges the keys in `offer`, of the points from `first` on, into each centre's list."""
    lanes = float_lanes(POINTS)[None, :]
    hopefuls = tl.sum(tl.where(offer < tl.max(keys, 1)[:, None], 1.0, 0.0), 1)
    for _ in range(loop_bound(tl.minimum(tl.max(hopefuls, 0).to(tl.int32), size))):
        best = tl.min(offer, 1)[:, None]
        lane = tl.min(tl.where(offer == best, lanes, POINTS), 1)[:, None]
        rank = tl.sum(tl.where((ranks < size) & (keys <= best), 1.0, 0.0), 1)[:, None]
        index = first + lane.to(tl.int32)
        keys, indices, ranks = _insert(keys, indices, ranks, size, best, index, rank)
        offer = tl.where(lanes == lane, INFINITY, offer)
    return keys, indices, ranks


@jit
def _by_rank(values: Tile, ranks: Tile, size: Scalar) -> Tile:
    """The lists as columns, with their first `size` values in the order of their ranks."""
    values, ranks = tl.trans(values, 1, 0), tl.trans(ranks, 1, 0)  # as in `integer_row_sums`
    ordered = tl.zeros_like(values)
    for turn in range(size):
        rank = tl.cast(turn, tl.int32)
        ordered = put_row(ordered, rank, tl.sum(tl.where(ranks == rank, values, 0), 0), NPU=True)
    return ordered


@jit
def tile_knn_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    result: Pointer,
    distances: OptionalPointer,
    planes: Pointer,
    centre_planes: Pointer,
    clouds: tl.int32,
    centres: tl.int32,
    points: tl.int32,
    count: tl.int32,
    CENTRES: tl.constexpr,
    POINTS: tl.constexpr,
    SLOTS: tl.constexpr,
) -> None:
    """For the NPU, whose vectors are long: each step serves a tile of centres."""
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        centre, own_centres, first_point, own_points = locate_rows(
            task,
            row_counts=None,
            point_counts=None,
            clouds=clouds,
            rows=centres,
            points=points,
            ROWS=CENTRES,
        )
        centre_x, centre_y, centre_z = load_points(
            centre_planes + centre, centres, own_centres, CENTRES
        )
        last_key = tl.zeros((CENTRES, 1), tl.float32)
        last_index = tl.zeros((CENTRES,), tl.int32)
        for scan in range(tile_count(count, SLOTS)):
            slot = tl.cast(scan, tl.int32) * SLOTS
            size = tl.minimum(count - slot, SLOTS)
            indices = tl.zeros((CENTRES, SLOTS), tl.int32)
            ranks = (indices + tl.arange(0, SLOTS)[None, :]).to(tl.float32)
            keys = tl.where(ranks < size, INFINITY, 0.0)
            for tile in range(tl.where(slot < own_points, tile_count(own_points, POINTS), 0)):
                first = tl.cast(tile, tl.int32) * POINTS
                xs = planes + (first_point + first)
                x, y, z = load_points(xs, points, own_points - first, POINTS)
                offer = pair_distances(centre_x, centre_y, centre_z, x, y, z)
                if slot > 0:
                    last_lane = (last_index - first).to(tl.float32)[:, None]
                    unlisted = _comes_after(
                        offer, float_lanes(POINTS)[None, :], last_key, last_lane
                    )
                    offer = tl.where(unlisted, offer, INFINITY)
                # After the `if`: Huawei's compiler overwrites a carried tile that starts as the
                # result of one.
                offer = tl.where(offer < INFINITY, offer, INFINITY)
                keys, indices, ranks = _admit(keys, indices, ranks, size, offer, first, POINTS)
            last_key = tl.max(keys, 1)[:, None]
            neighbours = _by_rank(indices, ranks, size)
            last_index = integer_row_sums(tl.where(ranks == size - 1, indices, 0))
            if distances is None:
                columns = centres // clouds
                start = _column(result, centre, columns, count) + slot.to(tl.int64) * columns
                places, mask = tile_pointers(start, columns, size, own_centres, SLOTS, CENTRES)
                tl.store(places, neighbours, mask=mask)
            else:
                start = centre * count + slot
                places, mask = tile_pointers(start, count, own_centres, size, CENTRES, SLOTS)
                lengths = tl.sqrt_rn(_by_rank(keys, ranks, size))
                tl.store(result + places, tl.trans(neighbours, 1, 0), mask=mask)
                tl.store(distances + places, tl.trans(lengths, 1, 0), mask=mask)
