"""Voxelization with the names, arguments and results of `mmcv.ops`. Cells are z, y, x."""

from typing import SupportsIndex

import torch
from torch import Tensor

from .._runtime import checks
from .._runtime.checks import Numbers
from .._runtime.voxel_grid import voxel_grid
from ..dynamic_scatter.api import dynamic_scatter
from ._common import CappedModule, GridModule, MaxVoxels, voxelize

__all__ = ["DynamicScatter", "Voxelization", "voxelization"]


def voxelization(
    points: Tensor,
    voxel_size: Numbers,
    coors_range: Numbers,
    max_points: SupportsIndex = 35,
    max_voxels: SupportsIndex = 20000,
    deterministic: bool = True,
) -> tuple[Tensor, Tensor, Tensor] | Tensor:
    """`hard_voxelize`'s `(voxels, coors, num_points_per_voxel)`.

    If either cap is -1 the result is `dynamic_voxelize`'s `[N, 3]`. `deterministic` changes
    nothing: the result always is.
    """
    result = voxelize(points, voxel_size, coors_range, max_points, max_voxels, "ZYX")
    if isinstance(result, Tensor):
        return result
    return result.voxels, result.coors, result.num_points_per_voxel


class Voxelization(CappedModule):
    """`voxelization` as a module. `max_voxels` may be a (training, evaluation) pair.

    As in mmcv, `grid_size` is the CPU tensor `[nx, ny, nz]` and `pcd_shape` is `[1, ny, nx]`.
    """

    def __init__(
        self,
        voxel_size: Numbers,
        point_cloud_range: Numbers,
        max_num_points: SupportsIndex,
        max_voxels: MaxVoxels = 20000,
        deterministic: bool = True,
    ) -> None:
        super().__init__(voxel_size, point_cloud_range, max_num_points, max_voxels, deterministic)
        nx, ny, nz = voxel_grid(self.voxel_size, self.point_cloud_range).cells
        self.grid_size = torch.tensor([nx, ny, nz], device="cpu")
        self.pcd_shape = [1, ny, nx]

    def forward(self, input: Tensor) -> tuple[Tensor, Tensor, Tensor] | Tensor:
        return voxelization(input, *self._settings())


class DynamicScatter(GridModule):
    """`dynamic_scatter` as a module: the mean with `average_points`, otherwise the maximum.

    Called with `(points [N, C], coors [N, 3 or 4])`, it gives `(voxel_feats, voxel_coors)`. As in
    mmcv, the grid is kept for the caller and does not affect the result.
    """

    _shown = ("average_points",)

    def __init__(
        self, voxel_size: Numbers, point_cloud_range: Numbers, average_points: bool
    ) -> None:
        super().__init__(voxel_size, point_cloud_range)
        self.average_points = average_points

    def forward(self, points: Tensor, coors: Tensor) -> tuple[Tensor, ...]:
        checks.tensors(points=points, coors=coors)
        checks.feature_dtype("points", points)
        checks.shapes(("points", points, ("N", "C")), ("coors", coors, ("N", "3 or 4")))
        return dynamic_scatter(points, coors, "mean" if self.average_points else "max")
