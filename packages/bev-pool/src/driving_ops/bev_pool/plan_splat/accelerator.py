"""`plan_splat` on the NPU and CUDA. Nothing here waits for the device."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from .._runtime.accelerator.device import device_limits
from .._runtime.accelerator.lanes import tile_lanes
from .._runtime.accelerator.launch import launch
from .._runtime.accelerator.sorting import prefix_sum, sort_keys
from ..tiling import INDEX_BYTES

if TYPE_CHECKING:
    from .function import LocatePoints, PlanRanks, Ranks, SortPoints


def locate_points(call: LocatePoints) -> tuple[Tensor, Tensor]:
    from . import kernels

    points, (point_cells, grid_shape) = call.points, call.allocate()
    per_sample = points.shape[1:5].numel()
    tiling = tile_lanes(len(points), per_sample, device_limits(points.device), INDEX_BYTES)
    launch(
        kernels.locate_kernel,
        tiling.split,
        point_cells,
        points.float().contiguous(),
        per_sample,
        tiling.tiles_per_run,
        *call.grid.arguments(),
        TRUNC=call.truncates,
        LANES=tiling.lanes,
    )
    return point_cells, grid_shape


def sort_points(call: SortPoints) -> tuple[Tensor, ...]:
    from . import kernels

    point_cells, cell_count = call.point_cells, call.cell_count
    cells, count = point_cells.flatten(), point_cells.numel()
    if count == 0:
        return tuple(table.zero_() for table in call.allocate())
    # Dropped points sort last, as one more run of equal cells.
    inside = (cells >= 0) & (cells < cell_count)
    cells, order = sort_keys(torch.where(inside, cells, cell_count), cell_count)
    runs = prefix_sum(cells[1:] != cells[:-1])
    wanted = torch.arange(min(count, cell_count) + 1, dtype=torch.int32, device=cells.device)
    offsets = torch.searchsorted(runs, wanted, out_int32=True).minimum(inside.sum().int())
    interval_cells = torch.cat([cells, cells.new_full((1,), cell_count)]).index_select(
        0, offsets[:-1]
    )

    ranks_depth, ranks_feat = torch.empty_like(order), torch.empty_like(order)
    tiling = tile_lanes(1, count, device_limits(cells.device), INDEX_BYTES)
    launch(
        kernels.ranks_kernel,
        tiling.split,
        ranks_depth,
        ranks_feat,
        order,
        cells,
        count,
        cell_count,
        point_cells.shape[2],
        point_cells.shape[3:].numel(),
        LANES=tiling.lanes,
    )
    return ranks_depth, ranks_feat, interval_cells, offsets


def plan_ranks(call: PlanRanks) -> Ranks:
    """Only slices and copies, for which torch's own kernels are the right ones."""
    ranks_depth, interval_offsets = call.ranks_depth, call.interval_offsets
    lengths = interval_offsets.diff()
    intervals, kept = int(lengths.count_nonzero()), int(interval_offsets[-1])
    if not 0 <= kept <= len(ranks_depth):
        raise IndexError(f"interval_offsets must end in [0, {len(ranks_depth)}], got {kept}")
    points = ranks_depth[:kept].clamp(0, len(ranks_depth) - 1)
    return (
        call.point_cells.flatten().index_select(0, points),
        points,
        call.ranks_feat[:kept].clone(),
        interval_offsets[:intervals].clone(),
        lengths[:intervals],
    )
