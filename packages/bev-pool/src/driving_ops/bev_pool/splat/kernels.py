"""The Triton kernel for `splat`'s gradients; the forward pass is the shared segment sum."""

import triton.language as tl

from .._runtime.accelerator.index_kernels import clamp_index, is_less
from .._runtime.accelerator.jit import aligned, jit, lanes_left, program_tasks, widen
from .._runtime.accelerator.kernel_types import Pointer, Scalar, Tile
from .._runtime.accelerator.row_kernels import gather_tile, row_sums, tile_pointers
from .._runtime.accelerator.table_kernels import open_table, read_column


@jit
def _load_bins(
    frustum: Pointer,
    point: Scalar,
    stride: Scalar,
    count: Scalar,
    BINS: tl.constexpr,
    NPU: tl.constexpr,
) -> Tile:
    """A ray's values at up to `count` bins from `point`, `stride` apart. Others are arbitrary."""
    if NPU:
        table = open_table(frustum + point, stride, count, COLUMNS=1, LANES=BINS, NPU=NPU)
        values = read_column(table, 0, NPU)
    else:  # a table's 64-bit offsets would cost registers
        values = tl.load(frustum + (point + tl.minimum(tl.arange(0, BINS), count - 1) * stride))
    return values


@jit
def _store_bins(
    first: Pointer, stride: Scalar, count: Scalar, values: Tile, NPU: tl.constexpr
) -> None:
    """Writes up to `count` of a ray's `values`, `stride` apart.

    A strided store would make the NPU pad every vector that `values` came from. So it spreads each
    value over a 32-byte block, and stores the blocks' first column.
    """
    BINS: tl.constexpr = values.shape[0]
    WIDTH: tl.constexpr = 256 // first.dtype.element_ty.primitive_bitwidth if NPU else 1
    spots, mask = tile_pointers(first, stride, count, 1, BINS, WIDTH)
    tl.store(spots, tl.broadcast_to(values[:, None], BINS, WIDTH), mask=mask)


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
            point = first_point + tl.cast(first_bin, tl.int32) * image_pixels
            bins = depths - tl.cast(first_bin, tl.int32)
            cell = _load_bins(point_cells, point, image_pixels, bins, BINS, NPU)
            cell, kept = clamp_index(cell, cell_count)
            kept &= is_less(tl.arange(0, BINS), bins)
            weight = widen(_load_bins(depth, point, image_pixels, bins, BINS, NPU))
            grads = gather_tile(cell_rows, cell, kept, channels, first_channel, CHANNELS, NPU)
            totals += grads * tl.where(kept, weight, 0.0)[:, None]
            dots = row_sums(grads * features[None, :], channels - first_channel, NPU)
            shares = depth_shares + (tile * points + point)
            _store_bins(shares, image_pixels, bins, tl.where(kept, dots, 0.0), NPU)
        tl.store(grad_feat + row + tl.arange(0, CHANNELS), tl.sum(totals, 0), mask=in_row)
