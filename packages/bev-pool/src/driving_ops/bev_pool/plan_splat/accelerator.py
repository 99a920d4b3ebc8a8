"""`plan_splat` on the NPU and CUDA. Only `plan_ranks` waits for the device."""

import torch
from torch import Tensor

from .._runtime.accelerator.device import device_limits
from .._runtime.accelerator.grid_inputs import grid_inputs
from .._runtime.accelerator.lanes import launch_lanes, tile_lanes
from .._runtime.accelerator.launch import launch
from .._runtime.accelerator.sorting import group_offsets, prefix_sum, sort_keys
from ..tiling import INDEX_BYTES
from . import function, kernels
from .function import LocatePoints, PlanRanks, Ranks, SortPoints


@function.locate_points.on_accelerator
def locate_points(call: LocatePoints) -> tuple[Tensor, Tensor]:
    point_cells, grid_shape = call.allocate()
    points, grid = grid_inputs(call.points, call.grid)
    per_sample = points.shape[1:5].numel()
    limits = device_limits(points.device)
    tiling = tile_lanes(len(points), per_sample, limits, INDEX_BYTES)
    launch(
        kernels.locate_kernel,
        tiling.split,
        point_cells=point_cells,
        points=points.float().contiguous(),
        per_sample=per_sample,
        tiles_per_sample=tiling.tiles_per_run,
        **grid,
        TRUNC=call.truncates,
        LANES=tiling.lanes,
        NPU=limits.kind == "npu",
    )
    return point_cells, grid_shape


@function.sort_points.on_accelerator
def sort_points(call: SortPoints) -> tuple[Tensor, ...]:
    point_cells, cell_count = call.point_cells, call.cell_count
    ranks_depth, ranks_feat, interval_cells, interval_offsets = tables = call.allocate()
    count = point_cells.numel()
    if count == 0:
        return tuple(table.zero_() for table in tables)
    # Dropped points sort last, as one more run of equal cells.
    keys, run_ends = torch.empty_like(ranks_depth), torch.empty_like(ranks_depth)
    launch_lanes(
        kernels.cell_keys_kernel,
        count,
        keys=keys,
        point_cells=point_cells.contiguous(),
        cell_count=cell_count,
    )
    sorted_cells, order = sort_keys(keys, cell_count, narrow=False)
    launch_lanes(
        kernels.ranks_kernel,
        count,
        ranks_depth=ranks_depth,
        ranks_feat=ranks_feat,
        run_ends=run_ends,
        order=order,
        sorted_cells=sorted_cells,
        cell_count=cell_count,
        depths=point_cells.shape[2],
        pixels=point_cells.shape[3:].numel(),
    )
    run_starts = group_offsets(prefix_sum(run_ends[:-1]), len(interval_cells))
    launch_lanes(
        kernels.intervals_kernel,
        len(interval_offsets),
        interval_offsets=interval_offsets,
        interval_cells=interval_cells,
        run_starts=run_starts,
        sorted_cells=sorted_cells,
        point_count=count,
        cell_count=cell_count,
    )
    return tables


@function.plan_ranks.on_accelerator
def plan_ranks(call: PlanRanks) -> Ranks:
    """Cuts the padding off the tables, which torch's own copies do well."""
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
