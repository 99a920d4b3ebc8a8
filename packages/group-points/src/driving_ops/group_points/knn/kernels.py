"""The Triton kernels for the neighbour searches. Distances exist only a tile at a time."""

import triton.language as tl

from .._runtime.accelerator.jit import jit, lanes_left, locate_tile, program_tasks
from .._runtime.accelerator.row_kernels import tile_pointers
from ..cloud_kernels import load_points, squared_length

INFINITY = tl.constexpr(float("inf"))
NO_INDEX = tl.constexpr(2**31 - 1)


@jit
def _distances(
    cloud: tl.tensor,
    first: tl.tensor,
    points: tl.tensor,
    centre_x: tl.tensor,
    centre_y: tl.tensor,
    centre_z: tl.tensor,
    POINTS: tl.constexpr,
) -> tl.tensor:
    """`[centres, POINTS]` squared distances to the points from `first` on."""
    x, y, z = load_points(cloud, first, points, POINTS)
    return squared_length(
        x[None, :] - centre_x[:, None],
        y[None, :] - centre_y[:, None],
        z[None, :] - centre_z[:, None],
    )


@jit
def _in_ball(distance: tl.tensor, min_radius: tl.tensor, max_radius: tl.tensor) -> tl.tensor:
    inner, outer = min_radius * min_radius, max_radius * max_radius
    return ((distance >= inner) & (distance < outer)) | (distance == 0)


@jit
def _admit(
    keys: tl.tensor,
    indices: tl.tensor,
    ranks: tl.tensor,
    size: tl.tensor,
    offered: tl.tensor,
    first: tl.tensor,
    POINTS: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """Merges a tile of keys into each row's shortlist, lowest first.

    Entries never move: a new one overwrites the last in rank. It has the highest index so far, and
    so ranks after its equals. Ranks and lanes are floats, which the NPU compares faster.
    """
    lanes = tl.arange(0, POINTS).to(tl.float32)[None, :]
    listed = ranks < size
    hopefuls = tl.sum(tl.where(offered < tl.max(keys, 1)[:, None], 1.0, 0.0), 1)
    turns = tl.max(hopefuls, 0).to(tl.int32)
    # Huawei's compiler crashes on a loop whose bound comes from what an outer loop carries.
    for turn in range(size):
        if turns > turn:
            best = tl.min(offered, 1)
            lane = tl.min(tl.where(offered == best[:, None], lanes, POINTS), 1)[:, None]
            rank = tl.sum(tl.where(listed & (keys <= best[:, None]), 1.0, 0.0), 1)[:, None]
            replaced = (ranks == size - 1) & (rank < size)
            ranks = tl.where(replaced, rank, tl.where(listed & (ranks >= rank), ranks + 1, ranks))
            keys = tl.where(replaced, best[:, None], keys)
            indices = tl.where(replaced, first + lane.to(tl.int32), indices)
            offered = tl.where(lanes == lane, INFINITY, offered)
    return keys, indices, ranks


@jit
def _by_rank(
    values: tl.tensor, ranks: tl.tensor, size: tl.tensor, SLOTS: tl.constexpr
) -> tl.tensor:
    """Each row's first `size` values, put in the order of their ranks."""
    ordered = values
    for rank in range(size):
        value = tl.sum(tl.where(ranks == rank, values, 0), 1)
        ordered = tl.where(tl.arange(0, SLOTS)[None, :] == rank, value[:, None], ordered)
    return ordered


@jit
def shortlist_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    result: tl.tensor,
    planes: tl.tensor,
    centre_planes: tl.tensor,
    min_radius: tl.float32,
    max_radius: tl.float32,
    points: tl.int32,
    centres: tl.int32,
    count: tl.int32,
    centre_tiles: tl.int32,
    CENTRES: tl.constexpr,
    POINTS: tl.constexpr,
    SLOTS: tl.constexpr,
    BALL: tl.constexpr,
) -> None:
    """Lists each centre's `count` points of lowest finite key, ties to the lowest index.

    The key is the squared distance, and `result` is `[B, count, M]`. For a `BALL` the key is 0
    inside and infinite outside, and `result` is `[B, M, count]`.
    """
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        batch, centre, _ = locate_tile(task, centre_tiles, 1, CENTRES, 1)
        cloud = planes + batch * points * 3
        x, y, z = load_points(centre_planes + batch * centres * 3, centre, centres, CENTRES)
        present = lanes_left(centre, centres, CENTRES)[:, None]
        # A pass lists what comes after the previous pass's last entry.
        last_key = tl.full((CENTRES, 1), -1.0, tl.float32)
        last_index = tl.zeros((CENTRES, 1), tl.int32)
        padding = tl.zeros((CENTRES, 1), tl.int32)
        for turn in range((count - 1) // SLOTS + 1):
            slot = tl.cast(turn, tl.int32) * SLOTS
            size = tl.minimum(count - slot, SLOTS)
            indices = tl.zeros((CENTRES, SLOTS), tl.int32)
            ranks = (indices + tl.arange(0, SLOTS)[None, :]).to(tl.float32)
            keys = tl.where(present & (ranks < size), INFINITY, 0.0)
            for tile in range(tl.where(slot < points, (points - 1) // POINTS + 1, 0)):
                if tl.max(tl.max(keys, 1), 0) > 0:
                    first = tl.cast(tile, tl.int32) * POINTS
                    offer = _distances(cloud, first, points, x, y, z, POINTS)
                    if BALL:
                        offer = tl.where(_in_ball(offer, min_radius, max_radius), 0.0, INFINITY)
                    later = first + tl.arange(0, POINTS)[None, :] > last_index
                    unlisted = (offer > last_key) | ((offer == last_key) & later)
                    offer = tl.where(unlisted, offer, INFINITY)
                    keys, indices, ranks = _admit(keys, indices, ranks, size, offer, first, POINTS)
            last_key = tl.max(keys, 1)[:, None]
            last_index = tl.sum(tl.where(ranks == size - 1, indices, 0), 1)[:, None]
            if BALL:
                padding += tl.sum(tl.where(slot + ranks == 0, indices, 0), 1)[:, None]
            neighbours = _by_rank(tl.where(keys < INFINITY, indices, padding), ranks, size, SLOTS)
            own = result + batch * centres * count
            if BALL:
                start = own + (centre * count + slot)
                places, mask = tile_pointers(start, count, centres - centre, size, CENTRES, SLOTS)
            else:
                start = own + (slot.to(tl.int64) * centres + centre)
                places, mask = tile_pointers(start, centres, size, centres - centre, SLOTS, CENTRES)
                neighbours = tl.trans(neighbours, 1, 0)
            tl.store(places, neighbours, mask=mask)


@jit
def ball_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    result: tl.tensor,
    planes: tl.tensor,
    centre_planes: tl.tensor,
    min_radius: tl.float32,
    max_radius: tl.float32,
    points: tl.int32,
    centres: tl.int32,
    count: tl.int32,
    centre_tiles: tl.int32,
    CENTRES: tl.constexpr,
    POINTS: tl.constexpr,
    SLOTS: tl.constexpr,
) -> None:
    """Stores each hit straight to its slot. For CUDA: the NPU would take every pair in turn."""
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        batch, centre, _ = locate_tile(task, centre_tiles, 1, CENTRES, 1)
        cloud = planes + batch * points * 3
        x, y, z = load_points(centre_planes + batch * centres * 3, centre, centres, CENTRES)
        rows = result + (batch * centres + centre + tl.arange(0, CENTRES))[:, None] * count
        found = tl.where(lanes_left(centre, centres, CENTRES), 0, count)
        lowest = tl.full((CENTRES, POINTS), NO_INDEX, tl.int32)
        first = batch * 0
        while (first < points) & (tl.min(found, 0) < count):
            distance = _distances(cloud, first, points, x, y, z, POINTS)
            inside = _in_ball(distance, min_radius, max_radius)
            index = first.to(tl.int32) + tl.arange(0, POINTS)[None, :]
            slots = found[:, None] + tl.cumsum(inside.to(tl.int32), 1) - 1
            tl.store(rows + slots, index, mask=inside & (slots < count))
            lowest = tl.minimum(lowest, tl.where(inside, index, NO_INDEX))
            found += tl.sum(inside.to(tl.int32), 1)
            first += POINTS
        padding = tl.where(found > 0, tl.min(lowest, 1), 0)[:, None]
        for turn in range((count - 1) // SLOTS + 1):
            spare = tl.cast(turn, tl.int32) * SLOTS + tl.arange(0, SLOTS)[None, :]
            tl.store(rows + spare, padding, mask=(spare >= found[:, None]) & (spare < count))
