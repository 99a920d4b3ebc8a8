"""The Triton kernel for `splat`'s gradients; the forward pass is the shared segment sum."""

import triton.language as tl

from .._runtime.accelerator.index_kernels import clamp_index, is_less
from .._runtime.accelerator.jit import aligned, jit, lanes_left, program_tasks, widen
from .._runtime.accelerator.row_kernels import gather_tile, row_sums


@jit
def ray_gradients_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    depth_shares: tl.tensor,
    grad_feat: tl.tensor,
    cell_rows: tl.tensor,
    depth: tl.tensor,
    feat: tl.tensor,
    point_cells: tl.tensor,
    cell_count: tl.int32,
    points: tl.int32,
    depths: tl.int32,
    image: tl.int32,
    channels: tl.int32,
    channel_tiles: tl.int32,
    BINS: tl.constexpr,
    CHANNELS: tl.constexpr,
    ALIGNMENT: tl.constexpr,
    NPU: tl.constexpr,
) -> None:
    """A task walks one pixel's ray, and reads each cell's gradient once for both results."""
    channels = aligned(channels, ALIGNMENT)
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        pixel = tl.cast(task, tl.int32) // channel_tiles
        tile = (tl.cast(task, tl.int32) % channel_tiles).to(tl.int64)
        first_channel = tile * CHANNELS
        row = pixel.to(tl.int64) * channels + first_channel
        in_row = lanes_left(first_channel, channels, CHANNELS)
        features = widen(tl.load(feat + row + tl.arange(0, CHANNELS), mask=in_row, other=0))
        nearest = pixel // image * depths * image + pixel % image
        totals = tl.full((BINS, CHANNELS), 0, features.dtype)
        for first_bin in range(0, depths, BINS):
            bins = tl.cast(first_bin, tl.int32) + tl.arange(0, BINS)
            point = nearest + tl.minimum(bins, depths - 1) * image
            cell, kept = clamp_index(tl.load(point_cells + point), cell_count)
            kept &= is_less(bins, depths)
            grads = gather_tile(cell_rows, cell, kept, channels, first_channel, CHANNELS, NPU)
            totals += grads * tl.where(kept, widen(tl.load(depth + point)), 0.0)[:, None]
            dots = row_sums(grads * features[None, :], channels - first_channel, NPU)
            # With a plain stride and mask, the NPU writes these in one copy.
            shares = depth_shares + (tile * points + nearest + first_bin * image)
            shares += tl.arange(0, BINS).to(tl.int64) * image
            tl.store(shares, tl.where(kept, dots, 0.0), mask=lanes_left(first_bin, depths, BINS))
        tl.store(grad_feat + row + tl.arange(0, CHANNELS), tl.sum(totals, 0), mask=in_row)
