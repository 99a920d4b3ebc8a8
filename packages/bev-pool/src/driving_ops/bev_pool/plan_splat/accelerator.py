"""`plan_splat` on the NPU and CUDA. Nothing here waits for the device."""

import torch
from torch import Tensor

from .._runtime.accelerator.device import device_limits
from .._runtime.accelerator.launch import launch
from .._runtime.accelerator.sorting import prefix_sum, sort_keys
from ..tiling import tile_lanes
from .layout import TRUNCATES, Ranks, empty_cells, empty_tables, plan_grid


def locate_points(
    points: Tensor, size: list[float], bounds: list[float], rounding: str
) -> tuple[Tensor, Tensor]:
    from . import kernels

    grid = plan_grid(size, bounds)
    point_cells, grid_shape = empty_cells(points, grid)
    per_sample = points.shape[1:5].numel()
    tiling = tile_lanes(len(points), per_sample, device_limits(points.device))
    launch(
        kernels.locate_kernel,
        tiling.split,
        point_cells,
        points.float().contiguous(),
        per_sample,
        tiling.tiles_per_run,
        *grid.arguments(),
        TRUNC=TRUNCATES[rounding],
        LANES=tiling.lanes,
    )
    return point_cells, grid_shape


def sort_points(point_cells: Tensor, cell_count: int) -> tuple[Tensor, ...]:
    from . import kernels

    cells, count = point_cells.flatten(), point_cells.numel()
    if count == 0:
        return tuple(table.zero_() for table in empty_tables(point_cells, cell_count))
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
    tiling = tile_lanes(1, count, device_limits(cells.device))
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


def plan_ranks(
    point_cells: Tensor,
    ranks_depth: Tensor,
    ranks_feat: Tensor,
    interval_cells: Tensor,
    interval_offsets: Tensor,
) -> Ranks:
    """Only slices and copies, for which torch's own kernels are the right ones."""
    lengths = interval_offsets.diff()
    intervals, kept = int(lengths.count_nonzero()), int(interval_offsets[-1])
    if not 0 <= kept <= len(ranks_depth):
        raise IndexError(f"interval_offsets must end in [0, {len(ranks_depth)}], got {kept}")
    points = ranks_depth[:kept].clamp(0, len(ranks_depth) - 1)
    return (
        point_cells.flatten().index_select(0, points),
        points,
        ranks_feat[:kept].clone(),
        interval_offsets[:intervals].clone(),
        lengths[:intervals],
    )
