"""The ops behind `plan_splat` and `SplatPlan`."""

from typing import Any

import torch
from torch import Tensor

from .._runtime import checks
from .._runtime.operator import Operator
from ..arguments import check_extent, check_leading_sizes
from . import accelerator, cpu, layout

TABLES = (
    "Tensor point_cells, Tensor ranks_depth, Tensor ranks_feat, Tensor interval_cells, "
    "Tensor interval_offsets"
)
FRUSTUM = ("B", "N", "depths", "h", "w")


def _check_points(points: Tensor, size: list[float], bounds: list[float], rounding: str) -> None:
    checks.floats("points", points)
    checks.shapes(("points", points, (*FRUSTUM, 3)))
    check_leading_sizes("the first five sizes of points", points, 5)
    checks.choice("rounding", rounding, layout.TRUNCATES)
    cells = layout.plan_grid(size, bounds).cells
    check_extent("the batch size and the grid's X, Y, Z", (points.shape[0], *cells))


def _fake_points(
    points: Tensor, size: list[float], bounds: list[float], rounding: str
) -> tuple[Tensor, Tensor]:
    return layout.empty_cells(points, layout.plan_grid(size, bounds))


def check_point_cells(point_cells: Tensor) -> None:
    checks.dtype("point_cells", point_cells, torch.int32)
    checks.dimensions("point_cells", point_cells, FRUSTUM)
    check_leading_sizes("the sizes of point_cells", point_cells, 5)


def _check_sort(point_cells: Tensor, cell_count: int) -> None:
    check_point_cells(point_cells)
    check_extent("cell_count", (cell_count,))


def check_tables(
    point_cells: Tensor,
    ranks_depth: Tensor,
    ranks_feat: Tensor,
    interval_cells: Tensor,
    interval_offsets: Tensor,
) -> None:
    check_point_cells(point_cells)
    points, intervals = point_cells.numel(), interval_cells.numel()
    checks.countable("the length of interval_cells", intervals)
    for name, table, length in (
        ("ranks_depth", ranks_depth, points),
        ("ranks_feat", ranks_feat, points),
        ("interval_cells", interval_cells, intervals),
        ("interval_offsets", interval_offsets, intervals + 1),
    ):
        checks.dtype(name, table, torch.int32)
        if table.ndim != 1 or checks.certainly(table.numel() != length):
            raise ValueError(f"{name} must have shape [{length}], got {list(table.shape)}")


def _fake_ranks(point_cells: Tensor, *_: Tensor) -> layout.Ranks:
    context: Any = torch.library.get_ctx()
    return layout.empty_ranks(point_cells, context.new_dynamic_size(), context.new_dynamic_size())


locate_points = Operator(
    "bev_locate_points(Tensor points, float[] voxel_size, float[] point_cloud_range, str rounding) "
    "-> (Tensor, Tensor)",
    check=_check_points,
    fake=_fake_points,
    cpu=cpu.locate_points,
    accelerator=accelerator.locate_points,
    integer_results=True,
)
sort_points = Operator(
    "bev_sort_points(Tensor point_cells, SymInt cell_count) -> (Tensor, Tensor, Tensor, Tensor)",
    check=_check_sort,
    fake=layout.empty_tables,
    cpu=cpu.sort_points,
    accelerator=accelerator.sort_points,
    integer_results=True,
)
plan_ranks = Operator(
    f"bev_plan_ranks({TABLES}) -> (Tensor, Tensor, Tensor, Tensor, Tensor)",
    check=check_tables,
    fake=_fake_ranks,
    cpu=cpu.plan_ranks,
    accelerator=accelerator.plan_ranks,
    integer_results=True,
)
