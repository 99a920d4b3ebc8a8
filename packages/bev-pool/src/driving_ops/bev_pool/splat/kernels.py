"""The Triton kernel for `splat`'s gradients; the forward pass is the shared segment sum."""

import triton.language as tl

from .._runtime.accelerator.index_kernels import clamp_index, is_less
from .._runtime.accelerator.jit import aligned, jit, lanes_left, program_tasks, widen
from .._runtime.accelerator.kernel_types import Pointer
from .._runtime.accelerator.row_kernels import gather_tile, row_sums


@jit
def ray_gradients_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    depth_shares: Pointer,
    grad_feat: Pointer,
    cell_rows: Pointer,
    depth: Pointer,
    feat: Pointer,
    point_cells: Pointer,
    cell_count: tl.int32,
    points: tl.int32,
    depths: tl.int32,
    image_pixels: tl.int32,
    channels: tl.int32,
    channel_tiles: tl.int32,
    BINS: tl.constexpr,
    CHANNELS: tl.constexpr,
    ALIGNMENT: tl.constexpr,
    NPU: tl.constexpr,
) -> None:
    """A task walks one pixel's ray, and reads each cell's gradient once for both results.

    It takes one tile of channels, and writes that tile's part of each depth's gradient to
    `depth_shares` `[channel_tiles, points]`.
    """
    channels = aligned(channels, ALIGNMENT)
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        pixel = tl.cast(task, tl.int32) // channel_tiles
        tile = (tl.cast(task, tl.int32) % channel_tiles).to(tl.int64)
        first_channel = tile * CHANNELS
        row = pixel.to(tl.int64) * channels + first_channel
        in_row = lanes_left(first_channel, channels, CHANNELS)
        features = widen(tl.load(feat + row + tl.arange(0, CHANNELS), mask=in_row, other=0))
        first_point = pixel // image_pixels * depths * image_pixels + pixel % image_pixels
        totals = tl.full((BINS, CHANNELS), 0, features.dtype)
        for first_bin in range(0, depths, BINS):
            bins = tl.cast(first_bin, tl.int32) + tl.arange(0, BINS)
            point = first_point + tl.minimum(bins, depths - 1) * image_pixels
            cell, kept = clamp_index(tl.load(point_cells + point), cell_count)
            kept &= is_less(bins, depths)
            grads = gather_tile(cell_rows, cell, kept, channels, first_channel, CHANNELS, NPU)
            totals += grads * tl.where(kept, widen(tl.load(depth + point)), 0.0)[:, None]
            dots = row_sums(grads * features[None, :], channels - first_channel, NPU)
            # Storing through `point`, which is clamped, would cost the NPU a copy for each bin.
            shares = depth_shares + (tile * points + first_point + first_bin * image_pixels)
            shares += tl.arange(0, BINS).to(tl.int64) * image_pixels
            tl.store(shares, tl.where(kept, dots, 0.0), mask=lanes_left(first_bin, depths, BINS))
        tl.store(grad_feat + row + tl.arange(0, CHANNELS), tl.sum(totals, 0), mask=in_row)
