"""`roiaware_pool3d`, as a function and as a module."""

from collections.abc import Sequence
from typing import Any, SupportsIndex

from torch import Tensor, nn

from .._runtime import checks
from .._runtime.z_origin import origin_level
from .function import MODES, check_settings, pool


def roiaware_pool3d(
    rois: Tensor,
    pts: Tensor,
    pts_feature: Tensor,
    out_size: SupportsIndex | Sequence[SupportsIndex],
    max_pts_per_voxel: SupportsIndex,
    mode: SupportsIndex | str,
    *,
    z_origin: str = "bottom",
) -> Tensor:
    """Cuts each box into a grid of cells and pools the features of the points in each cell.

    A point is turned by -yaw about the box's centre. It is inside if `|x| < size_x / 2`,
    `|y| < size_y / 2` and `|z| <= size_z / 2`; its cell on an axis is then
    `trunc(distance from the low face / (size / out))`, clamped to the grid. All of this is computed
    in float32, after float64 geometry has been moved near zero, so map coordinates work. No box
    holds a NaN point, and a box with a non-finite value or a size that is not positive holds none.

    Args:
        rois: `[R, 7]`: x, y, z, size x, size y, size z, and yaw, counter-clockwise about z.
        pts: `[N, 3]`.
        pts_feature: `[N, C]`, the only input that gets a gradient.
        out_size: cells along the box's x, y and z, or one count for all three.
        max_pts_per_voxel: at least 2. A cell keeps its first `max_pts_per_voxel - 1` points in
            input order, which is what existing checkpoints were trained with.
        mode: `"max"` or 0, or `"avg"` or 1. The maximum is NaN if any value is, and its gradient
            goes to the first point that holds it.
        z_origin: whether a box's z is its `"bottom"` or its `"center"`.

    Returns:
        `[R, out_x, out_y, out_z, C]` in the dtype of `pts_feature`. Empty cells are 0.
    """
    checks.tensors(rois=rois, pts=pts, pts_feature=pts_feature)
    origin_level(z_origin)
    limit = checks.integer("max_pts_per_voxel", max_pts_per_voxel)
    return pool(rois, pts, pts_feature, _three_sizes(out_size), limit, _mode_name(mode), z_origin)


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
        self.out_size = tuple(_three_sizes(out_size))
        self.max_pts_per_voxel = checks.integer("max_pts_per_voxel", max_pts_per_voxel)
        self.mode = _mode_name(mode)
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


def _three_sizes(out_size: Any) -> list[int]:
    # torch.compile cannot look for an attribute on an int that it has made symbolic.
    if isinstance(out_size, Sequence) or (
        not isinstance(out_size, int) and getattr(out_size, "ndim", 0) > 0
    ):
        return checks.integers("out_size", out_size, 3)
    return [checks.integer("out_size", out_size)] * 3


def _mode_name(mode: SupportsIndex | str) -> str:
    if isinstance(mode, str):
        if mode in MODES:
            return mode
    elif 0 <= (number := checks.integer("mode", mode)) < len(MODES):
        return MODES[number]
    raise ValueError(f"mode must be 'max' or 0, or 'avg' or 1, got {mode!r}")
