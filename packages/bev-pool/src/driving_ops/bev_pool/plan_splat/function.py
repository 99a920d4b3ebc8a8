"""The ops behind `plan_splat` and `SplatPlan`."""

from dataclasses import dataclass

import torch
from torch import Tensor

from .._runtime import checks, native
from .._runtime.dtypes import sum_dtype
from .._runtime.operator import Call, Operator, unknown_length
from .._runtime.voxel_grid import VoxelGrid, voxel_grid
from ..arguments import check_extent

# ranks_bev, ranks_depth, ranks_feat, interval_starts, interval_lengths
Ranks = tuple[Tensor, Tensor, Tensor, Tensor, Tensor]

GRID_NAMES = ("voxel_size", "point_cloud_range")
FRUSTUM = ("B", "N", "depths", "h", "w")
TABLES = (
    "Tensor point_cells, Tensor ranks_depth, Tensor ranks_feat, Tensor interval_cells, "
    "Tensor interval_offsets"
)


def truncates(rounding: object) -> bool:
    return checks.choice("rounding", rounding, {"floor": False, "trunc": True})


def check_point_cells(point_cells: Tensor) -> None:
    checks.dtype("point_cells", point_cells, torch.int32)
    checks.shapes(("point_cells", point_cells, FRUSTUM))
    check_extent("the sizes of point_cells", point_cells.shape)


@dataclass
class LocatePoints(Call[tuple[Tensor, Tensor]]):
    """Gives `point_cells`, and an empty tensor `[0, Z, Y, X]` whose shape tells the grid's size."""

    schema = (
        "bev_locate_points(Tensor points, float[] voxel_size, float[] point_cloud_range, "
        "str rounding) -> (Tensor, Tensor)"
    )
    points: Tensor
    voxel_size: list[float]
    point_cloud_range: list[float]
    rounding: str

    @property
    def grid(self) -> VoxelGrid:
        return voxel_grid(self.voxel_size, self.point_cloud_range, GRID_NAMES)

    @property
    def truncates(self) -> bool:
        return truncates(self.rounding)

    def check(self) -> None:
        points, grid = self.points, self.grid
        checks.float_dtype("points", points)
        checks.shapes(("points", points, (*FRUSTUM, 3)))
        check_extent("the first five sizes of points", points.shape[:5])
        truncates(self.rounding)
        check_extent("the batch size and the grid's X, Y, Z", (points.shape[0], *grid.cells))
        grid.warn_if_unresolved(points.dtype)

    def allocate(self) -> tuple[Tensor, Tensor]:
        point_cells = self.points.new_empty(*self.points.shape[:5], dtype=torch.int32)
        return point_cells, point_cells.new_empty(0, *self.grid.cells[::-1])

    def cpu(self) -> tuple[Tensor, Tensor]:
        point_cells, grid_shape = self.allocate()
        rows = native.dense_rows(self.points.flatten(0, 4).to(sum_dtype(self.points.dtype)))
        grid = self.grid.native_arguments()
        native.call("locate_points", rows, *grid, self.truncates, point_cells)
        return point_cells, grid_shape


@dataclass
class SortPoints(Call[tuple[Tensor, ...]]):
    """Gives `ranks_depth`, `ranks_feat`, `interval_cells` and `interval_offsets`."""

    schema = (
        "bev_sort_points(Tensor point_cells, SymInt cell_count) -> (Tensor, Tensor, Tensor, Tensor)"
    )
    point_cells: Tensor
    cell_count: int

    def check(self) -> None:
        check_point_cells(self.point_cells)
        check_extent("cell_count", (self.cell_count,))

    def allocate(self) -> tuple[Tensor, ...]:
        points, empty = self.point_cells.numel(), self.point_cells.new_empty
        intervals = torch.sym_min(points, self.cell_count)
        return empty(points), empty(points), empty(intervals), empty(intervals + 1)

    def cpu(self) -> tuple[Tensor, ...]:
        tables = self.allocate()
        native.call("sort_points", self.point_cells.contiguous(), self.cell_count, *tables)
        return tables


@dataclass
class PlanRanks(Call[Ranks]):
    schema = f"bev_plan_ranks({TABLES}) -> (Tensor, Tensor, Tensor, Tensor, Tensor)"
    point_cells: Tensor
    ranks_depth: Tensor
    ranks_feat: Tensor
    interval_cells: Tensor
    interval_offsets: Tensor

    @property
    def sorted_tables(self) -> tuple[Tensor, ...]:
        return self.ranks_depth, self.ranks_feat, self.interval_cells, self.interval_offsets

    def check(self) -> None:
        check_point_cells(self.point_cells)
        points, intervals = self.point_cells.numel(), self.interval_cells.numel()
        checks.fits_int32("the length of interval_cells", intervals)
        for name, table, length in (
            ("ranks_depth", self.ranks_depth, points),
            ("ranks_feat", self.ranks_feat, points),
            ("interval_cells", self.interval_cells, intervals),
            ("interval_offsets", self.interval_offsets, intervals + 1),
        ):
            checks.dtype(name, table, torch.int32)
            checks.shapes((name, table, (length,)))

    def allocate(self) -> Ranks:
        return self.allocate_for(unknown_length(), unknown_length())

    def allocate_for(self, kept: int, intervals: int) -> Ranks:
        empty = self.point_cells.new_empty
        return empty(kept), empty(kept), empty(kept), empty(intervals), empty(intervals)

    def cpu(self) -> Ranks:
        offsets = self.interval_offsets.contiguous()
        intervals = native.call("count_intervals", offsets, self.point_cells.numel())
        ranks = self.allocate_for(int(offsets[-1]), intervals)
        native.call("copy_ranks", *[table.contiguous() for table in self.sorted_tables], *ranks)
        return ranks


locate_points = Operator(LocatePoints, differentiable=False)
sort_points = Operator(SortPoints, differentiable=False)
plan_ranks = Operator(PlanRanks, differentiable=False)
