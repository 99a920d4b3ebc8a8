"""`bev_pool_v2` and `bev_pool_v3` on the NPU and CUDA.

Sums use the shared segment tiling and kernels. `kernels.py` sums v2's intervals, and
`gradient_kernels.py` turns both gradients into segment sums.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from .._runtime import checks
from .._runtime.accelerator.device import device_limits
from .._runtime.accelerator.lanes import launch_lanes, tile_lanes
from .._runtime.accelerator.launch import launch
from .._runtime.accelerator.rows import empty_rows, gatherable, to_channels_last
from .._runtime.accelerator.segment_tiling import OFFSET_LANES, tile_segments
from .._runtime.accelerator.segments import empty_chunk_totals, segment_sum, term_arguments
from .._runtime.accelerator.sorting import group_by_key, kernel_index, sort_into_groups
from .._runtime.accelerator.tiling import ceil_div, split_tasks
from .._runtime.dtypes import sum_dtype
from ..tiling import tile_dots
from . import function, gradient_kernels, kernels
from .function import PoolRanks, PoolRanksBackward


class _Intervals(NamedTuple):
    """A call's intervals, in a dtype that the kernels read. v3 has none."""

    starts: Tensor | None
    lengths: Tensor | None
    number: int


def _intervals(call: PoolRanks | PoolRanksBackward) -> _Intervals:
    starts, lengths, ranks = call.interval_starts, call.interval_lengths, len(call.ranks_bev)
    if starts is None or lengths is None:
        return _Intervals(None, None, 0)
    too_long = min(ranks + 1, checks.MAX_ITEMS)
    return _Intervals(kernel_index(starts, ranks), kernel_index(lengths, too_long), len(starts))


def _pools_nothing(call: PoolRanks | PoolRanksBackward) -> bool:
    starts = call.interval_starts
    return len(call.ranks_bev) == 0 or (starts is not None and len(starts) == 0)


@function.pool_ranks.on_accelerator
def pool_ranks(call: PoolRanks) -> Tensor:
    bev, cell_count = call.allocate(), math.prod(call.bev_feat_shape[:4])
    if bev.numel() == 0 or _pools_nothing(call):
        return bev.zero_()
    if call.interval_starts is not None:
        return _pool_intervals(call, bev, cell_count)
    order, cells = sort_into_groups(call.ranks_bev, cell_count)
    return segment_sum(
        call.feat.flatten(0, 3),
        call.ranks_feat.index_select(0, order),
        cells,
        weights=call.depth,
        weight_index=call.ranks_depth.index_select(0, order),
        out=bev,
    )


def _pool_intervals(call: PoolRanks, bev: Tensor, cell_count: int) -> Tensor:
    """Sums each interval, and then the intervals of each cell.

    That way only the intervals are sorted, not the ranks, and intervals may overlap.
    """
    limits, given, rank_count = device_limits(bev.device), _intervals(call), len(call.ranks_bev)
    terms = term_arguments(call.feat.flatten(0, 3), call.ranks_feat, call.depth, call.ranks_depth)
    channels = call.feat.shape[4]
    sums = empty_rows(bev, given.number, channels, sum_dtype(bev.dtype))
    tiling = tile_segments(given.number, rank_count, channels, sums.dtype, limits)
    lanes = tile_lanes(1, given.number, limits)

    cells, starts, ends, overruns = (_indices(bev, given.number) for _ in range(4))
    chunk_sums = empty_chunk_totals(sums, tiling, channels)
    is_summed = _indices(bev, len(chunk_sums))
    launch(
        kernels.prepare_intervals_kernel,
        split_tasks(max(tiling.prepare.tasks, lanes.split.tasks), limits),
        cells=cells,
        starts=starts,
        ends=ends,
        overruns=overruns,
        chunk_sums=chunk_sums,
        is_summed=is_summed,
        given_starts=given.starts,
        given_lengths=given.lengths,
        intervals=given.number,
        ranks_bev=kernel_index(call.ranks_bev, cell_count),
        rank_count=rank_count,
        cell_count=cell_count,
        **terms,
        channel_tiles=tiling.tile.channel_tiles,
        LANES=lanes.lanes,
        **tiling.constants,
    )
    order, sorted_cells = sort_into_groups(cells, cell_count)
    offsets = _indices(bev, cell_count + 1)
    launch(
        kernels.interval_sums_kernel,
        split_tasks(max(tiling.tile.split.tasks, ceil_div(len(offsets), OFFSET_LANES)), limits),
        sums=sums,
        offsets=offsets,
        sorted_cells=sorted_cells.keys,
        starts=starts,
        ends=ends,
        overruns=overruns,
        chunk_sums=chunk_sums,
        is_summed=is_summed,
        intervals=given.number,
        cell_count=cell_count,
        **terms,
        interval_tiles=tiling.tile.row_tiles,
        channel_tiles=tiling.tile.channel_tiles,
        SEGMENTS=tiling.tile.tile_rows,
        LANES=OFFSET_LANES,
        **tiling.constants,
    )
    # BEVDet gives each cell one interval. Only with more intervals than cells is a crowded cell
    # likely enough to be worth another launch.
    return segment_sum(sums, order, offsets, share_crowded=given.number > cell_count, out=bev)


class _KeyBases(NamedTuple):
    """The lowest key of each kind in `gradient_kernels.py`. The pixels' keys begin at 0."""

    depths: int
    starts: int
    ends: int


@function.pool_ranks_backward.on_accelerator
def pool_ranks_backward(call: PoolRanksBackward) -> tuple[Tensor, Tensor]:
    if call.is_empty() or _pools_nothing(call):
        return call.zeros()
    grad, depth, rows = call.grad, call.depth, call.feat.flatten(0, 3)
    limits, given, rank_count = device_limits(grad.device), _intervals(call), len(call.ranks_bev)
    pixel_count, channels = rows.shape
    cell_count, key_count = grad.numel() // channels, 2 * (rank_count + given.number)
    # Each kind has one spare key, which collects the ranks that are out of range.
    depths = pixel_count + 1
    starts = depths + depth.numel() + 1
    bases = _KeyBases(depths, starts, starts + rank_count + 1)
    groups = bases.ends + rank_count + 1 if given.number else bases.starts
    checks.fits_int32(
        "the depths, pixels or cells plus twice the ranks and intervals",
        max(groups, cell_count + key_count),
    )

    ranks_depth = kernel_index(call.ranks_depth, depth.numel())
    ranks_feat = kernel_index(call.ranks_feat, pixel_count)
    ranks_bev = kernel_index(call.ranks_bev, cell_count)
    keys, cells = _indices(grad, key_count), _indices(grad, max(given.number, 1))
    launch_lanes(
        gradient_kernels.keys_kernel,
        max(rank_count, given.number),
        keys=keys,
        cells=cells,
        ranks_depth=ranks_depth,
        ranks_feat=ranks_feat,
        ranks_bev=ranks_bev,
        starts=given.starts,
        lengths=given.lengths,
        intervals=given.number,
        rank_count=rank_count,
        cell_count=cell_count,
        depth_base=bases.depths,
        start_base=bases.starts,
        end_base=bases.ends,
    )
    order, offsets = group_by_key(keys, groups)

    # Rank i's term has the gradient grads[sources[i]]: a cell's, or a sum where intervals overlap.
    dtype = sum_dtype(grad.dtype) if given.number else grad.dtype
    grads, sources = empty_rows(grad, cell_count + 2 * given.number, channels, dtype), ranks_bev
    to_channels_last(grad.flatten(2), out=grads[:cell_count].view(len(grad), -1, channels))
    tile = tile_dots(rank_count, channels, dtype, limits)
    constants = {
        "ROWS": tile.tile_rows,
        "CHANNELS": tile.tile_channels,
        "ALIGNMENT": tile.alignment,
        "NPU": limits.kind == "npu",
    }
    if given.number:
        sources = _indices(grad, rank_count)
        launch_lanes(
            gradient_kernels.sources_kernel,
            rank_count,
            sources=sources,
            grads=grads,
            keys=keys,
            order=order,
            offsets=offsets,
            cells=cells,
            intervals=given.number,
            cell_count=cell_count,
            channels=channels,
            start_base=bases.starts,
            end_base=bases.ends,
            **constants,
        )

    dots = empty_rows(grad, rank_count, 1, sum_dtype(grad.dtype))
    sources_by_pixel, depths_by_pixel = _indices(grad, rank_count), _indices(grad, rank_count)
    launch(
        gradient_kernels.terms_kernel,
        tile.split,
        dots=dots,
        sources_by_pixel=sources_by_pixel,
        depths_by_pixel=depths_by_pixel,
        grads=grads,
        sources=sources,
        rows=gatherable(rows),
        pixels=ranks_feat,
        keys=keys,
        order=order,
        rank_count=rank_count,
        grad_count=len(grads),
        pixel_count=pixel_count,
        channels=channels,
        depth_base=bases.depths,
        **constants,
    )

    grad_depth, grad_feat = call.allocate()
    segment_sum(
        grads,
        sources_by_pixel,
        offsets[: bases.depths],
        weights=depth,
        weight_index=depths_by_pixel,
        fill=0.0,
        out=grad_feat.view(rows.shape),
    )
    by_depth = offsets[bases.depths : bases.starts]
    segment_sum(dots, order[: 2 * rank_count], by_depth, out=grad_depth.view(-1, 1))
    return grad_depth, grad_feat


def _indices(like: Tensor, count: int) -> Tensor:
    return like.new_empty(count, dtype=torch.int32)
