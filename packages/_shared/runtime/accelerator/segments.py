"""Deterministic sums and maxima of feature rows over segments.

Segment `s` holds the items `offsets[s]` to `offsets[s + 1]`, and item `i` is `rows[index[i]]`:
`group_by_key` gives both tensors, and `sort_into_groups` does with one launch fewer. An empty
segment reduces to zero.

A reduction is up to two launches. The first reduces chunks of crowded segments and finds any
missing offsets, and the second writes the result. `segment_walk_kernels.py` has the details.
"""

import math
from typing import Any

import torch
from torch import Tensor

from ..dtypes import sum_dtype
from . import segment_max_kernels, segment_sum_kernels
from .device import device_limits
from .launch import launch
from .rows import gatherable
from .segment_tiling import CHUNK, OFFSET_LANES, SegmentTiling, tile_segments
from .sorting import SortedKeys, kernel_index
from .tiling import line_alignment

NO_CAP = 2**31 - 1


def segment_sum(
    rows: Tensor,
    index: Tensor,
    offsets: Tensor | SortedKeys,
    *,
    weights: Tensor | None = None,
    weight_index: Tensor | None = None,
    cap: int = NO_CAP,
    mean: bool = False,
    fill: float = math.nan,
    share_crowded: bool = True,
    out: Tensor | None = None,
) -> Tensor:
    """Sums each segment into `[S, C]`, accumulating in at least float32.

    Args:
        rows: `[R, C]` features.
        index: each item's row.
        offsets: int32 `[S + 1]` rising positions in `index`, or the keys that give them.
        weights: multiplies item `i` by `weights.flat[weight_index[i]]`.
        weight_index: `index` unless given.
        cap: takes only the first so many items of a segment.
        mean: divides by the number of items taken.
        fill: NaN or zero: the value of an item whose row or weight does not exist.
        share_crowded: False saves a launch where segments are known to be short.
        out: a contiguous result to fill: `[S, C]`, or `[B, C, *grid]` with S cells in all.
    """
    channels = rows.shape[1]
    out = rows.new_empty(_count(offsets), channels) if out is None else out
    if out.numel() == 0:
        return out
    limits, is_channels_first = device_limits(out.device), out.ndim > 2
    segments, batches = out.numel() // channels, out.shape[0] if is_channels_first else 1
    cells, items = segments // batches, index.numel()
    has_keys = isinstance(offsets, SortedKeys)
    prepares = has_keys or (share_crowded and cap > CHUNK)
    tiling = tile_segments(
        cells,
        items,
        channels,
        out.dtype,
        limits,
        batches=batches,
        offsets=segments + 1 if has_keys else 0,
    )
    terms = term_arguments(rows, index, weights, weight_index, fill)
    borders = _border_arguments(offsets, segments)

    chunk_sums = None
    if prepares:
        chunk_sums = empty_chunk_totals(out, tiling, channels)
        launch(
            segment_sum_kernels.prepare_kernel,
            tiling.prepare,
            chunk_sums=chunk_sums,
            **borders,
            items=items,
            **terms,
            chunk_tasks=tiling.chunks * tiling.tile.channel_tiles,
            channel_tiles=tiling.tile.channel_tiles,
            LANES=OFFSET_LANES,
            **tiling.constants,
        )
    launch(
        segment_sum_kernels.reduce_kernel,
        tiling.tile.split,
        result=out,
        offsets=borders["offsets"],
        chunk_sums=chunk_sums,
        **terms,
        cap=min(cap, NO_CAP),
        mean=int(mean),
        cells=cells,
        cell_tiles=tiling.tile.row_tiles,
        channel_tiles=tiling.tile.channel_tiles,
        SEGMENTS=tiling.tile.tile_rows,
        LINE_ALIGNMENT=line_alignment(cells, out.dtype, limits) if is_channels_first else 1,
        CHANNELS_FIRST=is_channels_first,
        **tiling.constants,
    )
    return out


def segment_max(
    rows: Tensor,
    index: Tensor,
    offsets: Tensor | SortedKeys,
    *,
    cap: int = NO_CAP,
    out: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Each segment's maximum `[S, C]` and its int32 winners: the row it came from, or -1.

    NaN beats every number. `index` must rise within a segment; the first of tied rows wins. The
    arguments are those of `segment_sum`, but `out` is always `[S, C]`.
    """
    segments, channels, items = _count(offsets), rows.shape[1], index.numel()
    out = rows.new_empty(segments, channels) if out is None else out
    winners = rows.new_empty(segments, channels, dtype=torch.int32)
    if out.numel() == 0:
        return out, winners
    has_keys = isinstance(offsets, SortedKeys)
    tiling = tile_segments(
        segments,
        items,
        channels,
        out.dtype,
        device_limits(out.device),
        with_winners=True,
        offsets=segments + 1 if has_keys else 0,
    )
    candidates, borders = _row_arguments(rows, index), _border_arguments(offsets, segments)

    chunk_maxima = chunk_winners = None
    if has_keys or cap > CHUNK:
        chunk_maxima = empty_chunk_totals(out, tiling, channels)
        chunk_winners = winners.new_empty(chunk_maxima.shape)
        launch(
            segment_max_kernels.prepare_kernel,
            tiling.prepare,
            chunk_maxima=chunk_maxima,
            chunk_winners=chunk_winners,
            **borders,
            items=items,
            **candidates,
            chunk_tasks=tiling.chunks * tiling.tile.channel_tiles,
            channel_tiles=tiling.tile.channel_tiles,
            LANES=OFFSET_LANES,
            **tiling.constants,
        )
    launch(
        segment_max_kernels.reduce_kernel,
        tiling.tile.split,
        result=out,
        result_winners=winners,
        offsets=borders["offsets"],
        chunk_maxima=chunk_maxima,
        chunk_winners=chunk_winners,
        **candidates,
        cap=min(cap, NO_CAP),
        segments=segments,
        segment_tiles=tiling.tile.row_tiles,
        channel_tiles=tiling.tile.channel_tiles,
        SEGMENTS=tiling.tile.tile_rows,
        **tiling.constants,
    )
    return out, winners


def term_arguments(
    rows: Tensor,
    index: Tensor,
    weights: Tensor | None,
    weight_index: Tensor | None,
    fill: float = math.nan,
) -> dict[str, Any]:
    """The kernel arguments that say what the items of a sum are. See `segment_sum`."""
    weight_count = 0 if weights is None else weights.numel()
    if weights is not None:
        weights = weights.contiguous()
        weight_index = kernel_index(index if weight_index is None else weight_index, weight_count)
    return {
        **_row_arguments(rows, index),
        "weights": weights,
        "weight_index": weight_index,
        "weight_count": weight_count,
        "fill": float(fill),
    }


def empty_chunk_totals(result: Tensor, tiling: SegmentTiling, channels: int) -> Tensor:
    """A row for each chunk, in the dtype that `result` is accumulated in."""
    return result.new_empty(max(tiling.chunks, 1), channels, dtype=sum_dtype(result.dtype))


def _row_arguments(rows: Tensor, index: Tensor) -> dict[str, Any]:
    row_count, channels = rows.shape
    return {
        "rows": gatherable(rows),
        "index": kernel_index(index, row_count),
        "row_count": row_count,
        "channels": channels,
    }


def _border_arguments(given: Tensor | SortedKeys, segments: int) -> dict[str, Any]:
    """What tells a `prepare_kernel` where the segments lie. With keys, it fills in the offsets."""
    if isinstance(given, SortedKeys):
        offsets = given.keys.new_empty(segments + 1, dtype=torch.int32)
        keys, runs, run_count = given.keys, given.run_offsets, given.keys.shape[0]
    else:
        offsets = given.contiguous()
        keys, runs, run_count = None, offsets, segments
    return {
        "offsets": offsets,
        "keys": keys,
        "runs": runs,
        "run_count": run_count,
        "segments": segments,
    }


def _count(offsets: Tensor | SortedKeys) -> int:
    return offsets.groups if isinstance(offsets, SortedKeys) else offsets.shape[0] - 1
