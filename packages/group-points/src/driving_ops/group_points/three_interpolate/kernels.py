"""The Triton kernel for the gradient of `three_interpolate`'s weights."""

import triton.language as tl

from .._runtime.accelerator.index_kernels import clamp_index
from .._runtime.accelerator.jit import aligned, jit, lanes_left, locate_tile, program_tasks, widen
from .._runtime.accelerator.kernel_types import Pointer, Scalar, Tile
from .._runtime.accelerator.row_kernels import gather_tile, row_sums, tile_pointers
from ..cloud_kernels import float_lanes


@jit
def _dots(
    grads: Tile,
    cloud: Pointer,
    indices: Pointer,
    count: Scalar,
    points: Scalar,
    channels: Scalar,
    channel: Scalar,
    NPU: tl.constexpr,
) -> Tile:
    """Each row of `grads` dotted with the row that every third index names; 0 for a bad index."""
    TARGETS: tl.constexpr = grads.shape[0]
    CHANNELS: tl.constexpr = grads.shape[1]
    index = tl.load(indices + tl.arange(0, TARGETS) * 3, lanes_left(0, count, TARGETS), other=-1)
    point, found = clamp_index(index, points)
    values = gather_tile(cloud, point, found, channels, channel, CHANNELS, NPU)
    return tl.where(found, row_sums(grads * values, channels - channel, NPU), 0.0)


@jit
def weight_gradient_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    result: Pointer,
    grad: Pointer,
    rows: Pointer,
    indices: Pointer,
    points: tl.int32,
    channels: tl.int32,
    targets: tl.int32,
    target_tiles: tl.int32,
    channel_tiles: tl.int32,
    TARGETS: tl.constexpr,
    CHANNELS: tl.constexpr,
    ALIGNMENT: tl.constexpr,
    LINE_ALIGNMENT: tl.constexpr,
    COLUMNS: tl.constexpr,
    NPU: tl.constexpr,
) -> None:
    """A task keeps a row of `COLUMNS` for each target, whose first three are its gradients."""
    channels, targets = aligned(channels, ALIGNMENT), aligned(targets, LINE_ALIGNMENT)
    columns = float_lanes(COLUMNS)[None, :]
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        batch, target, _ = locate_tile(
            task, target_tiles, channel_tiles=1, ROWS=TARGETS, CHANNELS=1
        )
        cloud = rows + batch * points * channels
        first, count = (batch * targets + target) * 3, targets - target
        sums = tl.zeros((TARGETS, COLUMNS), result.dtype.element_ty)
        for tile in range(channel_tiles):
            channel = tl.cast(tile, tl.int64) * CHANNELS
            start = grad + ((batch * channels + channel) * targets + target)
            lines, mask = tile_pointers(
                start, targets, channels - channel, count, CHANNELS, TARGETS
            )
            grads = tl.trans(widen(tl.load(lines, mask=mask, other=0)), 1, 0)
            for term in tl.static_range(3):
                own = indices + (first + term)
                dots = _dots(grads, cloud, own, count, points, channels, channel, NPU)
                sums += tl.where(columns == term, dots[:, None], 0.0)
        places, present = tile_pointers(
            result + first, stride=3, lines=count, line_length=3, LINES=TARGETS, LENGTH=COLUMNS
        )
        tl.store(places, sums, mask=present)
