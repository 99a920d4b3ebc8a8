"""The Triton kernel for the gradient of pooling."""

import triton.language as tl

from .._runtime.accelerator.index_kernels import is_at_least
from .._runtime.accelerator.jit import aligned, divide, jit, locate_tile, program_tasks, widen
from .._runtime.accelerator.kernel_types import OptionalPointer, Pointer, Scalar, Tile
from .._runtime.accelerator.row_kernels import gather_tile, gather_won_tile, tile_pointers


@jit
def shares_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    result: Pointer,
    earlier: OptionalPointer,
    grad: Pointer,
    winners: OptionalPointer,
    cells: Pointer,
    members: Pointer,
    offsets: Pointer,
    cap: tl.int32,
    roi_count: tl.int32,
    point_count: tl.int32,
    channels: tl.int32,
    point_tiles: tl.int32,
    channel_tiles: tl.int32,
    POINTS: tl.constexpr,
    ROIS: tl.constexpr,
    CHANNELS: tl.constexpr,
    ALIGNMENT: tl.constexpr,
    NPU: tl.constexpr,
) -> None:
    """Adds up the gradient that each point gets from its cells, on top of the `earlier` RoIs'.

    The pooling was a maximum if there are `winners`, and otherwise an average. At each step every
    point of a tile takes its next cell, so a RoI that a point is outside costs it no step.
    """
    channels = aligned(channels, ALIGNMENT)
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        _, first, channel = locate_tile(task, point_tiles, channel_tiles, POINTS, CHANNELS)
        point = first.to(tl.int32) + tl.arange(0, POINTS)
        total = widen(tl.full((POINTS, CHANNELS), 0, grad.dtype.element_ty))
        for roi in range(0, roi_count, ROIS):
            start = cells + (tl.cast(roi, tl.int64) * point_count + first)
            pairs, is_pair = tile_pointers(
                start, point_count, roi_count - roi, point_count - first, ROIS, POINTS
            )
            pair_cells = tl.load(pairs, mask=is_pair, other=-1)
            # Each pair's step is fixed beforehand. If the loop carried the cells yet to be taken,
            # an NPU would gather their rows an element at a time.
            pair_steps = tl.cumsum(tl.where(pair_cells == -1, 0.0, 1.0), 0)
            for step in range(tl.max(pair_steps).to(tl.int32)):
                is_due = pair_steps == tl.cast(step + 1, tl.float32)
                cell = tl.max(tl.where(is_due, pair_cells, -1), 0)
                inside = cell != -1
                cell = tl.maximum(cell, 0)
                if winners is None:
                    total += _mean_shares(
                        grad=grad,
                        cell=cell,
                        inside=inside,
                        point=point,
                        members=members,
                        offsets=offsets,
                        cap=cap,
                        channels=channels,
                        channel=channel,
                        CHANNELS=CHANNELS,
                        NPU=NPU,
                    )
                else:
                    total += gather_won_tile(
                        grad, cell, inside, winners, point, channels, channel, CHANNELS, NPU
                    )
        offset = first * channels + channel
        spots, mask = tile_pointers(
            offset, channels, point_count - first, channels - channel, POINTS, CHANNELS
        )
        if earlier is not None:
            total += tl.load(earlier + spots, mask=mask, other=0.0)
        tl.store(result + spots, total, mask=mask)


@jit
def _mean_shares(
    grad: Pointer,
    cell: Tile,
    inside: Tile,
    point: Tile,
    members: Pointer,
    offsets: Pointer,
    cap: Scalar,
    channels: Scalar,
    channel: Scalar,
    CHANNELS: tl.constexpr,
    NPU: tl.constexpr,
) -> Tile:
    """What each `point` gets from the average of its `cell`: nothing if the cell was full."""
    start = tl.load(offsets + cell)
    count = tl.maximum(tl.minimum(tl.load(offsets + 1 + cell) - start, cap), 1)
    last_kept = tl.load(members + tl.where(inside, start + count - 1, 0), mask=inside, other=0)
    kept = inside & is_at_least(last_kept, point)
    return divide(gather_tile(grad, cell, kept, channels, channel, CHANNELS, NPU), count[:, None])
