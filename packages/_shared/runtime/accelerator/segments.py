"""Deterministic reductions of feature rows over segments.

Segment `s` holds the items `offsets[s]` to `offsets[s + 1]`, and item `i` is `rows[index[i]]`:
`group_by_key` gives both tensors, and `sort_into_groups` does with one launch fewer. An empty
segment reduces to zero.

Programs share a crowded segment. The items are cut into chunks of a fixed length; a first launch
reduces each chunk that lies within one segment, and the segment's owner takes those totals in turn.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch
from torch import Tensor

from . import segment_kernels
from .device import DeviceLimits, device_limits
from .launch import launch
from .rows import gatherable
from .sorting import OFFSET_LANES, SortedKeys, kernel_index
from .tiling import RowTiling, Split, ceil_div, line_alignment, split_tasks, sum_dtype, tile_gathers

# An owner reads up to two chunks of loose items and one total for each whole chunk, so short chunks
# even out ordinary tiles and long ones help the most crowded.
CHUNK = 128
NO_CAP = 2**31 - 1
# The NPU copies a row for each lane of a step, used or not, so it takes shorter steps than tiles.
_NPU_STEP_ROWS = 16


class Items(NamedTuple):
    """What the items are, as the kernels take it."""

    rows: Tensor
    row_index: Tensor
    weights: Tensor | None
    weight_index: Tensor | None
    winners: Tensor | None
    fill: float
    row_count: int
    weight_count: int
    channels: int


@dataclass(frozen=True)
class SegmentTiling:
    """The two launches of a reduction."""

    prepare: Split  # enough programs for the chunks, and for the offsets
    chunks: int
    tile: RowTiling  # of the result
    step_rows: int  # of one segment at a time
    on_npu: bool

    @property
    def constants(self) -> dict[str, Any]:
        """The compile-time arguments that every kernel built on `fold_kernels` takes."""
        return {
            "ROWS": self.step_rows,
            "CHANNELS": self.tile.tile_channels,
            "ALIGNMENT": self.tile.alignment,
            "CHUNK": CHUNK,
            "NPU": self.on_npu,
        }


def tile_segments(
    segments: int,
    items: int,
    channels: int,
    dtype: torch.dtype,
    limits: DeviceLimits,
    *,
    with_winners: bool = False,
    batches: int = 1,
    offsets: int = 0,
) -> SegmentTiling:
    """The plan for `batches` of `segments` results, `items` to share and `offsets` to find."""
    live_tiles = 8 if with_winners else 4
    tile = tile_gathers(segments, channels, dtype, limits, live_tiles=live_tiles, batches=batches)
    on_npu = limits.kind == "npu"
    if on_npu and with_winners and 64 < tile.tile_channels < 128:
        # ascendnpu-ir 1.1.0 crashes on a 950's maximum over such a width, so take a divisor of it.
        width = math.gcd(tile.tile_channels, 64)
        channel_tiles = ceil_div(channels, width)
        split = split_tasks(batches * tile.row_tiles * channel_tiles, limits)
        tile = replace(tile, split=split, tile_channels=width, channel_tiles=channel_tiles)
    chunks = items // CHUNK
    tasks = max(chunks * tile.channel_tiles, ceil_div(offsets, OFFSET_LANES))
    step_rows = min(tile.tile_rows, _NPU_STEP_ROWS) if on_npu else tile.tile_rows
    return SegmentTiling(split_tasks(tasks, limits), chunks, tile, step_rows, on_npu)


def describe_items(
    rows: Tensor,
    index: Tensor,
    weights: Tensor | None = None,
    weight_index: Tensor | None = None,
    winners: Tensor | None = None,
    fill: float = math.nan,
) -> Items:
    """See `segment_sum` for the arguments."""
    weight_count = 0 if weights is None else weights.numel()
    if weights is not None:
        weights = weights.contiguous()
        weight_index = kernel_index(index if weight_index is None else weight_index, weight_count)
    return Items(
        gatherable(rows),
        kernel_index(index, len(rows)),
        weights,
        weight_index,
        None if winners is None else gatherable(winners),
        float(fill),
        len(rows),
        weight_count,
        rows.shape[1],
    )


def segment_sum(
    rows: Tensor,
    index: Tensor,
    offsets: Tensor | SortedKeys,
    *,
    weights: Tensor | None = None,
    weight_index: Tensor | None = None,
    winners: Tensor | None = None,
    lengths: Tensor | None = None,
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
        winners: from `segment_max`; an element of `rows` then counts only for the segment that
            `winners` names there, which makes this the gradient of that maximum.
        lengths: int32 `[S]`, for segments that overlap or are out of order. `offsets` is then the
            `[S]` positions where they begin, and one program sums each.
        cap: takes only the first so many items of a segment.
        mean: divides by the number of items taken.
        fill: NaN or zero: the value of an item whose row or weight does not exist.
        share_crowded: False saves a launch where segments are known to be short.
        out: a contiguous result to fill: `[S, C]`, or `[B, C, *grid]` with S cells in all.
    """
    if out is None:
        out = rows.new_empty(_count(offsets) if lengths is None else len(lengths), rows.shape[1])
    items = describe_items(rows, index, weights, weight_index, winners, fill)
    _reduce(out, None, items, offsets, lengths, cap, mean, share_crowded and lengths is None)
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

    NaN beats every number. `index` must rise within a segment; the first of tied rows wins.
    """
    shape = (_count(offsets), rows.shape[1])
    out = rows.new_empty(shape) if out is None else out
    chosen = rows.new_empty(shape, dtype=torch.int32)
    _reduce(out, chosen, describe_items(rows, index), offsets, None, cap, False, True)
    return out, chosen


def _count(offsets: Tensor | SortedKeys) -> int:
    return offsets.groups if isinstance(offsets, SortedKeys) else len(offsets) - 1


def _reduce(
    result: Tensor,
    chosen: Tensor | None,
    items: Items,
    segments: Tensor | SortedKeys,
    lengths: Tensor | None,
    cap: int,
    mean: bool,
    share_crowded: bool,
) -> None:
    if result.numel() == 0:
        return
    limits = device_limits(result.device)
    is_channels_first = result.ndim > 2
    batches = len(result) if is_channels_first else 1
    segment_count, item_count = result.numel() // items.channels, items.row_index.numel()
    cells = segment_count // batches
    share_crowded = share_crowded and cap > CHUNK
    if isinstance(segments, SortedKeys):
        keys, runs, run_count = segments.keys, segments.run_offsets, len(segments.keys)
        offsets = result.new_empty(segment_count + 1, dtype=torch.int32)
    else:
        offsets = segments.contiguous()
        keys, runs, run_count = None, offsets, segment_count
    tiling = tile_segments(
        cells,
        item_count if share_crowded else 0,
        items.channels,
        result.dtype,
        limits,
        with_winners=chosen is not None or items.winners is not None,
        batches=batches,
        offsets=0 if keys is None else segment_count + 1,
    )

    chunk_totals = chunk_winners = None
    if share_crowded:
        shape = max(tiling.chunks, 1), items.channels
        chunk_totals = result.new_empty(shape, dtype=sum_dtype(result.dtype))
        chunk_winners = None if chosen is None else chosen.new_empty(shape)
    launch(
        segment_kernels.prepare_kernel,
        tiling.prepare,
        offsets,
        chunk_totals,
        chunk_winners,
        keys,
        runs,
        *items,
        segment_count,
        run_count,
        item_count,
        tiling.chunks * tiling.tile.channel_tiles,
        tiling.tile.channel_tiles,
        LANES=OFFSET_LANES,
        **tiling.constants,
    )
    launch(
        segment_kernels.reduce_kernel,
        tiling.tile.split,
        result,
        chosen,
        offsets,
        None if lengths is None else lengths.contiguous(),
        chunk_totals,
        chunk_winners,
        *items,
        min(cap, NO_CAP),
        int(mean),
        cells,
        tiling.tile.row_tiles,
        tiling.tile.channel_tiles,
        SEGMENTS=tiling.tile.tile_rows,
        LINE_ALIGNMENT=line_alignment(cells, result.dtype, limits) if is_channels_first else 1,
        CHANNELS_FIRST=is_channels_first,
        **tiling.constants,
    )
