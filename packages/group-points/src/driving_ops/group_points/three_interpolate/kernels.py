"""The Triton kernel for the gradient of `three_interpolate`'s weights."""

import triton.language as tl

from .._runtime.accelerator.jit import aligned, jit, locate_tile, program_tasks, widen
from .._runtime.accelerator.kernel_types import Pointer, Scalar, Tile
from .._runtime.accelerator.row_kernels import row_sums, tile_pointers
from ..cloud_kernels import load_triples, store_triples
from ..group_points.kernels import indexed_rows


@jit
def _dots(
    grads: Tile,
    cloud: Pointer,
    index: Tile,
    points: Scalar,
    channels: Scalar,
    channel: Scalar,
    NPU: tl.constexpr,
) -> Tile:
    """Each row of `grads` dotted with the row that `index` names; 0 for a bad index."""
    values, found = indexed_rows(cloud, index, points, channels, channel, grads.shape[1], NPU)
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
    NPU: tl.constexpr,
) -> None:
    """A task sums over all the channels, for a tile of targets and their points a, b and c."""
    channels, targets = aligned(channels, ALIGNMENT), aligned(targets, LINE_ALIGNMENT)
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        batch, target, _ = locate_tile(
            task, target_tiles, channel_tiles=1, ROWS=TARGETS, CHANNELS=1
        )
        cloud = rows + batch * points * channels
        first, count = (batch * targets + target) * 3, targets - target
        a, b, c = load_triples(indices + first, count, -1, TARGETS, NPU)
        of_a = tl.zeros((TARGETS,), result.dtype.element_ty)
        of_b, of_c = of_a, of_a
        for tile in range(channel_tiles):
            channel = tl.cast(tile, tl.int64) * CHANNELS
            start = grad + ((batch * channels + channel) * targets + target)
            lines, mask = tile_pointers(
                start, targets, channels - channel, count, CHANNELS, TARGETS
            )
            grads = tl.trans(widen(tl.load(lines, mask=mask, other=0)), 1, 0)
            of_a += _dots(grads, cloud, a, points, channels, channel, NPU)
            of_b += _dots(grads, cloud, b, points, channels, channel, NPU)
            of_c += _dots(grads, cloud, c, points, channels, channel, NPU)
        store_triples(result + first, count, of_a, of_b, of_c, NPU)
