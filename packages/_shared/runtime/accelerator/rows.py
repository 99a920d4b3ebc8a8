"""Gathers whole feature rows, and turns channels-first features into rows."""

import torch
from torch import Tensor

from . import row_kernels
from .device import device_limits
from .launch import launch
from .sorting import kernel_index
from .tiling import line_alignment, npu_gather_width, tile_gathers, tile_rows


def empty_rows(like: Tensor, count: int, channels: int, dtype: torch.dtype) -> Tensor:
    """Fresh `[count, channels]` rows that are `gatherable` as they are."""
    memory = like.new_empty(_gathered_length(like, count, channels), dtype=dtype)
    return memory[: count * channels].view(count, channels)


def gatherable(rows: Tensor) -> Tensor:
    """`[R, C]` rows, contiguous and in memory that `gather_tile` stays within; maybe a copy."""
    count, channels = rows.shape
    if count == 0:
        return empty_rows(rows, 1, channels, rows.dtype)  # the NPU reads a row 0 even of no rows
    room = rows.untyped_storage().nbytes() // rows.itemsize - int(rows.storage_offset())
    if rows.is_contiguous() and room >= _gathered_length(rows, count, channels):
        return rows
    return empty_rows(rows, count, channels, rows.dtype).copy_(rows)


def _gathered_length(like: Tensor, count: int, channels: int) -> int:
    """The NPU reads whole tiles of channels, so it may pass the end of the last row."""
    on_npu = device_limits(like.device).kind == "npu"
    return count * channels + (-channels % npu_gather_width(channels) if on_npu else 0)


def gather_rows(
    rows: Tensor,
    index: Tensor,
    *,
    fill: float,
    dropped: float | None = None,
    scales: Tensor | None = None,
    mean_of: Tensor | None = None,
    winners: Tensor | None = None,
    dtype: torch.dtype | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """`result[i] = rows[index[i]] * scales[index[i]]`, or `fill` where there is no such row.

    `fill` is zero or NaN; so is `dropped`, which if given takes its place for the index -1.

    With `winners` from `segment_max`, an element is zero unless
    `winners[index[i]] == i` there, which makes this the gradient of that maximum. With
    `mean_of`, the int32 offsets of segments, a row is divided by its segment's length, which makes
    this the gradient of their mean. `out` is a contiguous result to fill.
    """
    limits = device_limits(rows.device)
    row_count, channels = rows.shape
    count = index.numel()
    result = rows.new_empty((count, channels), dtype=dtype) if out is None else out
    live_tiles = (4 if limits.kind == "npu" else 2) * (1 if winners is None else 2)
    tiling = tile_gathers(count, channels, rows.dtype, limits, live_tiles=live_tiles)
    launch(
        row_kernels.gather_kernel,
        tiling.split,
        result,
        gatherable(rows),
        kernel_index(index, row_count),
        None if scales is None else scales.contiguous(),
        mean_of,
        None if winners is None else gatherable(winners),
        float(fill),
        float(fill if dropped is None else dropped),
        count,
        row_count,
        channels,
        tiling.row_tiles,
        tiling.channel_tiles,
        ROWS=tiling.tile_rows,
        CHANNELS=tiling.tile_channels,
        ALIGNMENT=tiling.alignment,
        NPU=limits.kind == "npu",
    )
    return result


def point_planes(points: Tensor) -> Tensor:
    """`[..., N, 3]` as contiguous float32 `[..., 3, N]`, so that a kernel reads each axis whole."""
    return points.float().mT.contiguous()


def to_channels_last(features: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`[B, C, N]` as a contiguous `[B, N, C]`: a fresh one, or `out`, of any float dtype."""
    batches, channels, rows = features.shape
    result = features.new_empty(batches, rows, channels) if out is None else out
    limits = device_limits(features.device)
    # The NPU transposes through padded scratch copies of the tile.
    live_tiles = 4 if limits.kind == "npu" else 2
    tiling = tile_rows(
        rows, channels, features.dtype, limits, live_tiles=live_tiles, batches=batches
    )
    launch(
        row_kernels.transpose_kernel,
        tiling.split,
        result,
        features.contiguous(),
        rows,
        channels,
        tiling.row_tiles,
        tiling.channel_tiles,
        ROWS=tiling.tile_rows,
        CHANNELS=tiling.tile_channels,
        ALIGNMENT=tiling.alignment,
        LINE_ALIGNMENT=line_alignment(rows, features.dtype, limits),
    )
    return result
