"""Deterministic reductions of feature rows over segments.

Segment `s` holds the items `offsets[s]` to `offsets[s + 1]`, and item `i` is `rows[index[i]]`:
`group_by_key` gives both tensors. An empty segment reduces to zero.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from .device import DeviceLimits, device_limits
from .launch import launch
from .sorting import narrow_index
from .tiling import RowTiling, Split, ceil_div, split_tasks, tile_rows

# Items plus segments in one share: enough to outweigh the search for the share's borders.
_SHARE_WORK = 256
_NO_CAP = 2**31 - 1


@dataclass(frozen=True)
class SegmentTiling:
    """One task per share and channel tile.

    Segments are very uneven, so a share is a run of them with a fixed amount of work, counted as
    items plus segments. Only the device knows the offsets, so each task finds its own borders.
    """

    split: Split
    shares: int
    tile: RowTiling


def tile_segments(
    segments: int,
    items: int,
    channels: int,
    dtype: torch.dtype,
    limits: DeviceLimits,
    *,
    with_winners: bool,
) -> SegmentTiling:
    """The plan for reducing at most about `items` rows into `segments` rows of `dtype`."""
    live_tiles = 8 if with_winners else 4
    tile = tile_rows(segments, channels, dtype, limits, live_tiles=live_tiles, most_rows=64)
    shares = min(ceil_div(segments + items, _SHARE_WORK), segments)
    if limits.kind == "npu":
        shares = min(shares, limits.cores)
    return SegmentTiling(split_tasks(shares * tile.channel_tiles, limits), shares, tile)


def segment_sum(
    rows: Tensor,
    index: Tensor,
    offsets: Tensor,
    *,
    weights: Tensor | None = None,
    weight_index: Tensor | None = None,
    winners: Tensor | None = None,
    starts: Tensor | None = None,
    cap: int = _NO_CAP,
    mean: bool = False,
    fill: float = math.nan,
    channels_first: tuple[int, ...] | None = None,
    dtype: torch.dtype | None = None,
) -> Tensor:
    """Sums each segment into `[S, C]`, accumulating in at least float32.

    Args:
        rows: `[R, C]` features.
        index: each item's row.
        offsets: `[S + 1]` rising positions in `index`.
        weights: multiplies item `i` by `weights.flat[weight_index[i]]`.
        weight_index: `index` unless given.
        winners: from `segment_max`; an element of `rows` then counts only for the segment that
            `winners` names there, which makes this the gradient of that maximum.
        starts: int32 `[S]`, for segments that overlap or are out of order: where in `index` each
            begins. `offsets` then gives only their lengths.
        cap: takes only the first so many items of a segment.
        mean: divides by the number of items taken.
        fill: NaN or zero: the value of an item whose row or weight does not exist.
        channels_first: `(B, *grid)`, whose product is S, makes the result `[B, C, *grid]`.
        dtype: of the result, if not that of `rows`.
    """
    segments, channels = offsets.numel() - 1, rows.shape[1]
    leading, *grid = channels_first or (segments,)
    result = rows.new_empty((leading, channels, *grid), dtype=dtype)
    if weights is not None:
        weights = weights.contiguous()
        weight_index = narrow_index(
            index if weight_index is None else weight_index, weights.numel()
        )
    _reduce(
        result, None, rows, index, offsets, starts, weights, weight_index, winners, cap, mean, fill
    )
    return result


def segment_max(
    rows: Tensor, index: Tensor, offsets: Tensor, *, cap: int = _NO_CAP
) -> tuple[Tensor, Tensor]:
    """Each segment's maximum `[S, C]` and its int32 winners: the row it came from, or -1.

    NaN beats every number. `index` must rise within a segment; the first of tied rows wins.
    """
    shape = (offsets.numel() - 1, rows.shape[1])
    result, chosen = rows.new_empty(shape), rows.new_empty(shape, dtype=torch.int32)
    _reduce(result, chosen, rows, index, offsets, None, None, None, None, cap, False, math.nan)
    return result, chosen


def _reduce(
    result: Tensor,
    chosen: Tensor | None,
    rows: Tensor,
    index: Tensor,
    offsets: Tensor,
    starts: Tensor | None,
    weights: Tensor | None,
    weight_index: Tensor | None,
    winners: Tensor | None,
    cap: int,
    mean: bool,
    fill: float,
) -> None:
    from . import segment_kernels

    limits = device_limits(rows.device)
    segments, (row_count, channels) = offsets.numel() - 1, rows.shape
    is_channels_first = result.ndim > 2
    with_winners = chosen is not None or winners is not None
    tiling = tile_segments(
        segments, index.numel(), channels, result.dtype, limits, with_winners=with_winners
    )
    offsets = offsets.contiguous()
    launch(
        segment_kernels.reduce_kernel,
        tiling.split,
        result,
        chosen,
        rows.contiguous(),
        narrow_index(index, row_count),
        offsets,
        offsets if starts is None else starts.contiguous(),
        weights,
        weight_index,
        winners,
        float(fill),
        min(cap, _NO_CAP),
        int(mean),
        row_count,
        0 if weights is None else weights.numel(),
        channels,
        segments,
        segments.bit_length(),
        math.prod(result.shape[2:]) if is_channels_first else segments,
        tiling.shares,
        tiling.tile.channel_tiles,
        SEGMENTS=tiling.tile.tile_rows,
        CHANNELS=tiling.tile.tile_channels,
        ALIGNMENT=tiling.tile.alignment,
        CHANNELS_FIRST=is_channels_first,
        BY_ROW=limits.kind == "npu",
    )
