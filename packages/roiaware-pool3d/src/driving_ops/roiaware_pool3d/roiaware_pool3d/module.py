"""Pooling as a layer."""

from collections.abc import Sequence
from typing import SupportsIndex

from torch import Tensor, nn

from .._runtime import checks
from .function import check_settings
from .api import mode_name, roiaware_pool3d, three_sizes


class RoIAwarePool3d(nn.Module):
    """`roiaware_pool3d` with fixed settings, called as `(rois, pts, pts_feature)`."""

    def __init__(
        self,
        out_size: SupportsIndex | Sequence[SupportsIndex],
        max_pts_per_voxel: SupportsIndex = 128,
        mode: SupportsIndex | str = "max",
        *,
        z_origin: str = "bottom",
    ) -> None:
        super().__init__()
        self.out_size = tuple(three_sizes(out_size))
        self.max_pts_per_voxel = checks.integer("max_pts_per_voxel", max_pts_per_voxel)
        self.mode = mode_name(mode)
        self.z_origin = z_origin
        check_settings(self.out_size, self.max_pts_per_voxel, self.mode, z_origin)

    def forward(self, rois: Tensor, pts: Tensor, pts_feature: Tensor) -> Tensor:
        settings = self.out_size, self.max_pts_per_voxel, self.mode
        return roiaware_pool3d(rois, pts, pts_feature, *settings, z_origin=self.z_origin)

    def extra_repr(self) -> str:
        return (
            f"out_size={self.out_size}, max_pts_per_voxel={self.max_pts_per_voxel}, "
            f"mode={self.mode!r}, z_origin={self.z_origin!r}"
        )
