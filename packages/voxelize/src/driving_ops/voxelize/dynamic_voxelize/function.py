"""The ops that convert between points, cells and keys."""

from dataclasses import dataclass

import torch
from torch import Tensor

from .._runtime import native
from .._runtime.operator import Call, Operator
from ..arguments import OnGrid, check_keys, dense_xyz

_GRID = "float[] voxel_sizes, float[] coor_ranges, str layout"


@dataclass
class Locate(Call[Tensor], OnGrid):
    points: Tensor
    voxel_sizes: list[float]
    coor_ranges: list[float]
    layout: str

    def check(self) -> None:
        self.check_points_on_grid(self.points)

    def _run(self, kernel: str) -> Tensor:
        result = self.allocate()
        native.call(kernel, dense_xyz(self.points), self.native_grid(), result)
        return result


class DynamicVoxelize(Locate):
    schema = f"dynamic_voxelize(Tensor points, {_GRID}) -> Tensor"

    def allocate(self) -> Tensor:
        return self.points.new_empty(self.points.shape[0], 3, dtype=torch.int32)

    def cpu(self) -> Tensor:
        return self._run("dynamic_voxelize")


class PointToVoxel(Locate):
    schema = f"point_to_voxel(Tensor points, {_GRID}) -> Tensor"

    def allocate(self) -> Tensor:
        return self.points.new_empty(self.points.shape[0], dtype=torch.int64)

    def cpu(self) -> Tensor:
        return self._run("point_to_voxel")


@dataclass
class VoxelToPoint(Call[Tensor], OnGrid):
    schema = f"voxel_to_point(Tensor voxels, {_GRID}) -> Tensor"
    voxels: Tensor
    voxel_sizes: list[float]
    coor_ranges: list[float]
    layout: str

    def check(self) -> None:
        check_keys(self.voxels)
        self.cells()

    def allocate(self) -> Tensor:
        return self.voxels.new_empty(self.voxels.shape[0], 3, dtype=torch.int32)

    def cpu(self) -> Tensor:
        coors = self.allocate()
        native.call("voxel_to_point", self.voxels.contiguous(), self.native_grid(), coors)
        return coors


dynamic_voxelize = Operator(DynamicVoxelize, differentiable=False)
point_to_voxel = Operator(PointToVoxel, differentiable=False)
voxel_to_point = Operator(VoxelToPoint, differentiable=False)
