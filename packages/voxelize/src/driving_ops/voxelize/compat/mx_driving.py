"""Voxelization with the names, arguments and results of DrivingSDK's `mx_driving`."""

from typing import SupportsIndex

from torch import Tensor

from .._runtime.checks import Numbers
from ..arguments import is_zyx
from ..hard_voxelize.api import HardVoxels
from ._common import CappedModule, MaxVoxels, voxelize

__all__ = ["Voxelization", "voxelization"]


def voxelization(
    points: Tensor,
    voxel_size: Numbers,
    coors_range: Numbers,
    max_points: SupportsIndex = -1,
    max_voxels: SupportsIndex = -1,
    deterministic: bool = True,
    layout: str = "XYZ",
) -> HardVoxels | Tensor:
    """`hard_voxelize`'s `(num_voxels, voxels, coors, num_points_per_voxel)`, in `layout`.

    If either cap is -1 the result is `dynamic_voxelize`'s `[N, 3]`, as z, y, x whatever the layout.
    `deterministic` changes nothing: the result always is.
    """
    is_zyx(layout)
    return voxelize(points, voxel_size, coors_range, max_points, max_voxels, layout)


class Voxelization(CappedModule):
    """`voxelization` as a module. `max_voxels` may be a (training, evaluation) pair."""

    _shown = (*CappedModule._shown, "layout")

    def __init__(
        self,
        voxel_size: Numbers,
        point_cloud_range: Numbers,
        max_num_points: SupportsIndex,
        max_voxels: MaxVoxels = 20000,
        deterministic: bool = True,
        layout: str = "XYZ",
    ) -> None:
        super().__init__(voxel_size, point_cloud_range, max_num_points, max_voxels, deterministic)
        is_zyx(layout)
        self.layout = layout

    def forward(self, points: Tensor) -> HardVoxels | Tensor:
        return voxelization(points, *self._settings(), layout=self.layout)
