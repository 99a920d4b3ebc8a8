"""Gathers whole feature rows, and moves features between the two layouts."""

import torch
from torch import Tensor

from .device import device_limits
from .launch import launch
from .sorting import narrow_index
from .tiling import tile_rows


def gather_rows(
    rows: Tensor,
    index: Tensor,
    *,
    fill: float,
    scales: Tensor | None = None,
    winners: Tensor | None = None,
    dtype: torch.dtype | None = None,
) -> Tensor:
    """`result[i] = rows[index[i]] * scales[index[i]]`, or `fill` where there is no such row.

    `fill` is zero or NaN. With `winners` from `segment_max`, an element is zero unless
    `winners[index[i]] == i` there, which makes this the gradient of that maximum.
    """
    from . import row_kernels

    limits = device_limits(rows.device)
    row_count, channels = rows.shape
    count = index.numel()
    result = rows.new_empty((count, channels), dtype=dtype)
    tiling = tile_rows(count, channels, rows.dtype, limits, live_tiles=2, most_rows=64)
    launch(
        row_kernels.gather_kernel,
        tiling.split,
        result,
        rows.contiguous(),
        narrow_index(index, row_count),
        None if scales is None else scales.contiguous(),
        winners,
        float(fill),
        count,
        row_count,
        channels,
        tiling.row_tiles,
        tiling.channel_tiles,
        ROWS=tiling.tile_rows,
        CHANNELS=tiling.tile_channels,
        ALIGNMENT=tiling.alignment,
        BY_ROW=limits.kind == "npu",
    )
    return result


def point_planes(points: Tensor) -> Tensor:
    """`[..., N, 3]` as contiguous float32 `[..., 3, N]`, so that a kernel reads each axis whole."""
    return points.float().mT.contiguous()


def to_channels_first(features: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    """`[B, N, C]` as a fresh contiguous `[B, C, N]`."""
    return _transpose(features, dtype, to_first=True)


def to_channels_last(features: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    """`[B, C, N]` as a fresh contiguous `[B, N, C]`."""
    return _transpose(features, dtype, to_first=False)


def _transpose(features: Tensor, dtype: torch.dtype | None, *, to_first: bool) -> Tensor:
    from . import row_kernels

    result = features.new_empty(features.transpose(1, 2).shape, dtype=dtype)
    batches, rows, channels = features.shape if to_first else result.shape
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
        TO_FIRST=to_first,
    )
    return result
