"""`bev_pool_v2` and `bev_pool_v3` on the NPU and CUDA."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor

from .._runtime.accelerator.device import device_limits
from .._runtime.accelerator.launch import launch
from .._runtime.accelerator.rows import to_channels_last
from .._runtime.accelerator.segments import segment_sum
from .._runtime.accelerator.sorting import group_by_key, narrow_index, prefix_sum, sort_keys
from ..tiling import tile_dots, tile_row_walks

if TYPE_CHECKING:
    from .function import PoolRanks, PoolRanksBackward


class _Intervals(NamedTuple):
    """int32 `[K]` each, within the ranks. A skipped interval is empty and has cell -1."""

    cells: Tensor
    starts: Tensor
    lengths: Tensor
    cut_short: Tensor  # bool: it ran past the ranks


def pool_ranks(call: PoolRanks) -> Tensor:
    depth, feat, starts, lengths = (
        call.depth,
        call.feat,
        call.interval_starts,
        call.interval_lengths,
    )
    ranks_depth, ranks_feat, ranks_bev = call.ranks_depth, call.ranks_feat, call.ranks_bev
    B, D, H, W, _ = call.bev_feat_shape
    rows, cell_count = feat.flatten(0, 3), B * D * H * W
    if ranks_bev.numel() == 0:
        return call.allocate().zero_()
    if starts is None or lengths is None:
        order, offsets = group_by_key(ranks_bev, cell_count)
        return segment_sum(
            rows,
            ranks_feat.index_select(0, order),
            offsets,
            weights=depth,
            weight_index=ranks_depth.index_select(0, order),
            channels_first=(B, D, H, W),
        )

    # Summing intervals and then cells sorts only the intervals, and lets them overlap.
    intervals = _clean_intervals(ranks_bev, starts, lengths, cell_count)
    sums = segment_sum(
        rows,
        ranks_feat,
        prefix_sum(intervals.lengths, torch.int64),
        starts=intervals.starts,
        weights=depth,
        weight_index=ranks_depth,
        dtype=_wide(feat),
    )
    order, offsets = group_by_key(intervals.cells, cell_count)
    order = order.masked_fill(intervals.cut_short.index_select(0, order), -1)  # reads as NaN
    return segment_sum(sums, order, offsets, channels_first=(B, D, H, W), dtype=feat.dtype)


def pool_ranks_backward(call: PoolRanksBackward) -> tuple[Tensor, Tensor]:
    depth, feat, starts, lengths = (
        call.depth,
        call.feat,
        call.interval_starts,
        call.interval_lengths,
    )
    ranks_depth, ranks_feat, ranks_bev = call.ranks_depth, call.ranks_feat, call.ranks_bev
    if call.is_empty() or ranks_bev.numel() == 0:
        return call.zeros()
    rows = feat.flatten(0, 3).contiguous()
    # Rank i's term has the gradient grads[sources[i]].
    grads, sources = to_channels_last(call.grad.flatten(2)).flatten(0, 1), ranks_bev
    if starts is not None and lengths is not None:
        intervals = _clean_intervals(ranks_bev, starts, lengths, len(grads))
        grads, sources = _covering_sums(grads, intervals, len(ranks_bev))
    sources, pixels = narrow_index(sources, len(grads)), narrow_index(ranks_feat, len(rows))

    order, offsets = group_by_key(pixels, len(rows))
    grad_feat = segment_sum(
        grads,
        sources.index_select(0, order),
        offsets,
        weights=depth,
        weight_index=ranks_depth.index_select(0, order),
        fill=0.0,
        dtype=feat.dtype,
    )
    dots = _dots(grads, sources, rows, pixels)
    grad_depth = segment_sum(dots, *group_by_key(ranks_depth, depth.numel()), dtype=depth.dtype)
    return grad_depth.view(depth.shape), grad_feat.view(feat.shape)


def _clean_intervals(
    ranks_bev: Tensor, starts: Tensor, lengths: Tensor, cell_count: int
) -> _Intervals:
    count = len(ranks_bev)
    firsts = starts.clamp(0, count - 1)
    cells = ranks_bev.index_select(0, firsts)
    kept = (firsts == starts) & (lengths > 0) & (cells >= 0) & (cells < cell_count)
    room = count - firsts
    return _Intervals(
        cells=torch.where(kept, cells, -1).int(),
        starts=firsts.int(),
        lengths=torch.where(kept, torch.minimum(lengths, room), 0).int(),
        cut_short=lengths > room,
    )


def _covering_sums(cell_rows: Tensor, intervals: _Intervals, count: int) -> tuple[Tensor, Tensor]:
    """Sums of the cell rows of the intervals that cover a rank, and each rank's sum or -1.

    The intervals' starts and ends cut the ranks into stretches that the same intervals cover, so
    one sum for each border is enough.
    """
    from . import kernels

    ends = intervals.starts + intervals.lengths
    borders, order = sort_keys(torch.cat([intervals.starts, ends]), count)
    opens = order < len(ends)
    # Stretch s lies between borders s - 1 and s; the first and the last are never covered.
    covers = prefix_sum(torch.where(opens, 1, -1))
    ranks = torch.arange(count, dtype=torch.int32, device=ends.device)
    stretches = torch.searchsorted(borders, ranks, right=True, out_int32=True)

    channels = cell_rows.shape[1]
    sums = cell_rows.new_empty(len(borders), channels, dtype=_wide(cell_rows))
    tiling = tile_row_walks(len(sums), channels, sums.dtype, device_limits(ends.device))
    launch(
        kernels.covering_sums_kernel,
        tiling.split,
        sums,
        cell_rows,
        borders,
        covers,
        torch.cat([ends, torch.zeros_like(ends)]).index_select(0, order),
        torch.cat([intervals.cells, intervals.cells]).index_select(0, order),
        channels,
        tiling.tile.channel_tiles,
        CHANNELS=tiling.tile.tile_channels,
        ALIGNMENT=tiling.tile.alignment,
    )
    return sums, torch.where(covers.index_select(0, stretches) > 0, stretches, -1)


def _dots(grads: Tensor, sources: Tensor, rows: Tensor, pixels: Tensor) -> Tensor:
    """`[P, 1]`: `grads[sources[i]] . rows[pixels[i]]`, or zero if either does not exist."""
    from . import kernels

    count, channels = len(sources), rows.shape[1]
    dots = rows.new_empty(count, 1, dtype=_wide(rows))
    tiling = tile_dots(count, channels, rows.dtype, device_limits(rows.device))
    launch(
        kernels.dots_kernel,
        tiling.split,
        dots,
        grads,
        sources,
        rows,
        pixels,
        count,
        len(grads),
        len(rows),
        channels,
        ROWS=tiling.rows_at_once,
        CHANNELS=tiling.tile.tile_channels,
        ALIGNMENT=tiling.tile.alignment,
    )
    return dots


def _wide(values: Tensor) -> torch.dtype:
    return torch.promote_types(values.dtype, torch.float32)
