"""The Triton kernels for sampling; `SamplingTiling` says which serves when.

`nearest` is `[B, N]`: each point's squared distance to its nearest pick.
"""

import triton.language as tl

from .._runtime.accelerator.jit import jit, lanes_left, program_tasks
from ..cloud_kernels import load_points, squared_length


@jit
def _lowered(
    nearest: tl.tensor,
    x: tl.tensor,
    y: tl.tensor,
    z: tl.tensor,
    cloud: tl.tensor,
    points: tl.tensor,
    pick: tl.tensor,
) -> tl.tensor:
    """`nearest` with `pick` counted in. A NaN distance changes nothing."""
    at = cloud + pick
    distance = squared_length(
        x - tl.load(at), y - tl.load(at + points), z - tl.load(at + points + points)
    )
    return tl.where(distance < nearest, distance, nearest)


@jit
def _furthest(distances: tl.tensor, indices: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    """The greatest distance, and the lowest index that has it."""
    greatest = tl.max(distances, 0)
    return greatest, tl.min(tl.where(distances == greatest, indices, 2**31 - 1), 0)


@jit
def _sweep(
    cloud: tl.tensor,
    nearest: tl.tensor,
    points: tl.tensor,
    begin: tl.tensor,
    end: tl.tensor,
    pick: tl.tensor,
    LANES: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor]:
    """Counts `pick` in for one cloud's points from `begin` to `end`; returns their `_furthest`."""
    lanes = tl.arange(0, LANES)
    distances = tl.full((LANES,), -1.0, tl.float32)
    indices = lanes
    for tile in range(((end - begin + (LANES - 1)) // LANES).to(tl.int32)):
        first = begin + tl.cast(tile, tl.int64) * LANES
        present = lanes_left(first, end, LANES)
        x, y, z = load_points(cloud, first, points, LANES)
        before = tl.load(nearest + first + lanes, mask=present, other=-1.0)
        now = _lowered(before, x, y, z, cloud, points, pick)
        tl.store(nearest + first + lanes, now, mask=present)
        indices = tl.where(now > distances, first.to(tl.int32) + lanes, indices)
        distances = tl.maximum(now, distances)
    distance, index = _furthest(distances, indices)
    return distance, index


@jit
def resident_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    picks: tl.tensor,
    planes: tl.tensor,
    nearest: tl.tensor,
    points: tl.int32,
    count: tl.int32,
    picks_stride: tl.int32,
    LANES: tl.constexpr,
) -> None:
    lanes = tl.arange(0, LANES)
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        batch = tl.cast(task, tl.int64)
        cloud = planes + batch * points * 3
        x, y, z = load_points(cloud, 0, points, LANES)
        present = lanes_left(0, points, LANES)
        distances = tl.load(nearest + batch * points + lanes, mask=present, other=-1.0)
        pick = points * 0
        for step in range(1, count):
            distances = _lowered(distances, x, y, z, cloud, points, pick)
            _, pick = _furthest(distances, lanes)
            tl.store(picks + batch * picks_stride + step, pick)


@jit
def sweeping_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    picks: tl.tensor,
    planes: tl.tensor,
    nearest: tl.tensor,
    points: tl.int32,
    count: tl.int32,
    picks_stride: tl.int32,
    LANES: tl.constexpr,
) -> None:
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        batch = tl.cast(task, tl.int64)
        cloud, own = planes + batch * points * 3, nearest + batch * points
        pick = points * 0
        for step in range(1, count):
            _, pick = _sweep(cloud, own, points, batch * 0, points, pick, LANES)
            tl.store(picks + batch * picks_stride + step, pick)
            tl.debug_barrier()  # the next sweep loads what this one stored


@jit
def stepping_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    picks: tl.tensor,
    planes: tl.tensor,
    nearest: tl.tensor,
    distances: tl.tensor,
    indices: tl.tensor,
    next_distances: tl.tensor,
    next_indices: tl.tensor,
    points: tl.int32,
    picks_stride: tl.int32,
    step: tl.int32,
    parts: tl.int32,
    points_per_part: tl.int64,
    LANES: tl.constexpr,
    PARTS: tl.constexpr,
) -> None:
    """Picks from the parts' furthest points, `[B, parts]`, and finds them for the next launch."""
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        batch = (tl.cast(task, tl.int32) // parts).to(tl.int64)
        part = tl.cast(task, tl.int32) % parts
        rivals, present = batch * parts + tl.arange(0, PARTS), lanes_left(0, parts, PARTS)
        _, pick = _furthest(
            tl.load(distances + rivals, mask=present, other=-1.0),
            tl.load(indices + rivals, mask=present, other=0),
        )
        if part == 0:
            tl.store(picks + batch * picks_stride + step, pick)
        begin = part * points_per_part
        distance, index = _sweep(
            planes + batch * points * 3, nearest + batch * points, points,
            begin, tl.minimum(begin + points_per_part, points), pick, LANES,
        )  # fmt: skip
        tl.store(next_distances + task, distance)
        tl.store(next_indices + task, index)
