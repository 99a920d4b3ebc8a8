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
    overhang = _overhang(like, channels)
    if overhang == 0:
        return like.new_empty((count, channels), dtype=dtype)
    memory = like.new_empty(count * channels + overhang, dtype=dtype)
    return memory[: count * channels].view(count, channels)


def gatherable(rows: Tensor) -> Tensor:
    """`[R, C]` rows as they are, or a contiguous copy with the room that `gather_tile` needs."""
    count, channels = rows.shape
    if count == 0:
        return empty_rows(rows, 1, channels, rows.dtype)  # indices are clamped to row 0
    overhang = _overhang(rows, channels)
    if rows.is_contiguous() and (overhang == 0 or overhang <= _room_after(rows)):
        return rows
    return empty_rows(rows, count, channels, rows.dtype).copy_(rows)


def _overhang(like: Tensor, channels: int) -> int:
    """How far a gather may pass the end of the last row: the NPU reads whole tiles of channels."""
    on_npu = device_limits(like.device).kind == "npu"
    return -channels % npu_gather_width(channels) if on_npu else 0


def _room_after(rows: Tensor) -> int:
    """The elements of their storage that follow contiguous `rows`."""
    stored = rows.untyped_storage().nbytes() // rows.itemsize
    return stored - int(rows.storage_offset()) - rows.numel()


def gather_rows(
    rows: Tensor,
    index: Tensor,
    *,
    fill: float,
    dropped: float | None = None,
    mean_of: Tensor | None = None,
    winners: Tensor | None = None,
    dtype: torch.dtype | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """`result[i] = rows[index[i]]`, or `fill` where there is no such row.

    Args:
        fill: zero or NaN.
        dropped: zero or NaN. If given, it takes the place of `fill` for the index -1.
        mean_of: the int32 offsets of segments, one segment a row. Each row is divided by its
            segment's length, which makes the result the gradient of the segments' means.
        winners: from `segment_max`. An element is zero unless `winners[index[i]] == i` there, which
            makes the result the gradient of that maximum.
        dtype: of the result, if not that of `rows`.
        out: a contiguous result to fill.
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
        result=result,
        rows=gatherable(rows),
        index=kernel_index(index, row_count),
        mean_of=mean_of,
        winners=None if winners is None else gatherable(winners),
        fill=float(fill),
        dropped=float(fill if dropped is None else dropped),
        count=count,
        row_count=row_count,
        channels=channels,
        row_tiles=tiling.row_tiles,
        channel_tiles=tiling.channel_tiles,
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
        result=result,
        features=features.contiguous(),
        rows=rows,
        channels=channels,
        row_tiles=tiling.row_tiles,
        channel_tiles=tiling.channel_tiles,
        ROWS=tiling.tile_rows,
        CHANNELS=tiling.tile_channels,
        ALIGNMENT=tiling.alignment,
        LINE_ALIGNMENT=line_alignment(rows, features.dtype, limits),
    )
    return result
