"""`plan_splat` on CPU; see csrc/plan.cpp."""

from torch import Tensor

from .._runtime import native
from .layout import TRUNCATES, Ranks, empty_cells, empty_ranks, empty_tables, plan_grid


def locate_points(
    points: Tensor, size: list[float], bounds: list[float], rounding: str
) -> tuple[Tensor, Tensor]:
    grid = plan_grid(size, bounds)
    point_cells, grid_shape = empty_cells(points, grid)
    rows = native.dense_rows(points.flatten(0, 4).float())
    native.call("locate_points", rows, *grid.arguments(), TRUNCATES[rounding], point_cells)
    return point_cells, grid_shape


def sort_points(point_cells: Tensor, cell_count: int) -> tuple[Tensor, ...]:
    tables = empty_tables(point_cells, cell_count)
    native.call("sort_points", point_cells.contiguous(), cell_count, *tables)
    return tables


def plan_ranks(point_cells: Tensor, *tables: Tensor) -> Ranks:
    *ranks, cells, offsets = [table.contiguous() for table in tables]
    intervals = native.call("count_intervals", offsets, point_cells.numel())
    results = empty_ranks(point_cells, int(offsets[-1]), intervals)
    native.call("copy_ranks", *ranks, cells, offsets, *results)
    return results
