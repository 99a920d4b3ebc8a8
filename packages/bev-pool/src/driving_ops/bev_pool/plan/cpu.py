"""`plan_splat` on CPU; see csrc/plan.cpp."""

from torch import Tensor

from .._runtime import native
from .layout import TRUNCATES, empty_cells, empty_tables, plan_grid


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
