"""Pooling on the CPU."""

from collections.abc import Sequence

from torch import Tensor

from .._runtime import native
from .._runtime.reduction import REDUCTIONS
from ..boxes import origin_level


def pool(
    rois: Tensor,
    pts: Tensor,
    pts_feature: Tensor,
    out_size: list[int],
    max_pts_per_voxel: int,
    mode: str,
    z_origin: str,
) -> Tensor:
    out = pts_feature.new_empty(rois.shape[0], *out_size, pts_feature.shape[1])
    geometry = _geometry(rois, pts, out_size, max_pts_per_voxel, z_origin)
    code = REDUCTIONS["max" if mode == "max" else "mean"]
    native.call("roiaware_pool3d", *geometry, native.dense_rows(pts_feature), code, out)
    return out


def pool_backward(
    grad: Tensor,
    rois: Tensor,
    pts: Tensor,
    pts_feature: Tensor | None,
    max_pts_per_voxel: int,
    z_origin: str,
) -> Tensor:
    out = grad.new_empty(pts.shape[0], grad.shape[4])
    geometry = _geometry(rois, pts, grad.shape[1:4], max_pts_per_voxel, z_origin)
    maximised = None if pts_feature is None else native.dense_rows(pts_feature)
    native.call("roiaware_pool3d_backward", *geometry, grad.flatten(1, 3), maximised, out)
    return out


def _geometry(
    rois: Tensor, pts: Tensor, out_size: Sequence[int], max_pts_per_voxel: int, z_origin: str
) -> tuple[Tensor | float, ...]:
    """What a kernel's `RoiGeometry` parameter reads."""
    rois, pts = native.dense_rows(rois.float()), native.dense_rows(pts.float())
    return rois, pts, *out_size, max_pts_per_voxel - 1, origin_level(z_origin)
