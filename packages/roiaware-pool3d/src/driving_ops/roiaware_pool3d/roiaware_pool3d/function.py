"""The pooling op and its gradient.

Backward finds each cell's points again instead of keeping them, so nothing of the result's size
stays alive between the two passes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from .._runtime import checks, native
from .._runtime.operator import Call, Operator, OpFunction
from .._runtime.reduction import REDUCTIONS
from .._runtime.z_origin import origin_level
from ..recentring import recentred_scene

# In the order of their numeric aliases.
MODES = ("max", "avg")
# Beyond this, float32 no longer tells neighbouring cells apart.
_MAX_AXIS_CELLS = 2**24


def check_settings(
    out_size: Sequence[int], max_pts_per_voxel: int, mode: str, z_origin: str
) -> None:
    if len(out_size) != 3:
        raise ValueError(f"out_size must have 3 entries, got {list(out_size)}")
    for size in out_size:
        if checks.known_true((size < 1) | (size > _MAX_AXIS_CELLS)):
            raise ValueError(f"out_size must be 1 to 2^24 on each axis, got {list(out_size)}")
    checks.fits_int32("the product of out_size", out_size[0] * out_size[1] * out_size[2])
    checks.at_least("max_pts_per_voxel", max_pts_per_voxel, 2)
    if mode not in MODES:
        raise ValueError(f"mode must be one of {list(MODES)}, got {mode!r}")
    origin_level(z_origin)


def _check_geometry(rois: Tensor, pts: Tensor) -> None:
    checks.float_dtype("rois", rois)
    checks.float_dtype("pts", pts)
    checks.fits_int32("the number of pts", pts.shape[0])


def _native_geometry(
    rois: Tensor, pts: Tensor, out_size: Sequence[int], max_pts_per_voxel: int, z_origin: str
) -> tuple[Tensor | float, ...]:
    """What a C++ kernel's `RoiGeometry` parameter reads."""
    pts, rois = recentred_scene(pts, rois)
    rois, pts = native.dense_rows(rois.float()), native.dense_rows(pts.float())
    return rois, pts, *out_size, max_pts_per_voxel - 1, origin_level(z_origin)


@dataclass
class Pool(Call[Tensor]):
    schema = (
        "roiaware_pool3d(Tensor rois, Tensor pts, Tensor pts_feature, SymInt[] out_size, "
        "SymInt max_pts_per_voxel, str mode, str z_origin) -> Tensor"
    )
    rois: Tensor
    pts: Tensor
    pts_feature: Tensor
    out_size: list[int]
    max_pts_per_voxel: int
    mode: str
    z_origin: str

    def check(self) -> None:
        checks.shapes(
            ("rois", self.rois, ("R", 7)),
            ("pts", self.pts, ("N", 3)),
            ("pts_feature", self.pts_feature, ("N", "C")),
        )
        _check_geometry(self.rois, self.pts)
        checks.feature_dtype("pts_feature", self.pts_feature)
        check_settings(self.out_size, self.max_pts_per_voxel, self.mode, self.z_origin)

    def allocate(self) -> Tensor:
        shape = self.rois.shape[0], *self.out_size, self.pts_feature.shape[1]
        return checks.new_result(self.pts_feature, shape, "out_size")

    def cpu(self) -> Tensor:
        pooled, features = self.allocate(), native.dense_rows(self.pts_feature)
        geometry = _native_geometry(
            self.rois, self.pts, self.out_size, self.max_pts_per_voxel, self.z_origin
        )
        reduction = REDUCTIONS["max" if self.mode == "max" else "mean"]
        native.call("roiaware_pool3d", *geometry, features, reduction, pooled)
        return pooled


@dataclass
class PoolBackward(Call[Tensor]):
    schema = (
        "roiaware_pool3d_backward(Tensor grad, Tensor rois, Tensor pts, Tensor? pts_feature, "
        "SymInt max_pts_per_voxel, str z_origin) -> Tensor"
    )
    grad: Tensor
    rois: Tensor
    pts: Tensor
    pts_feature: Tensor | None  # given for max pooling, and None for the average
    max_pts_per_voxel: int
    z_origin: str

    def check(self) -> None:
        specs = [
            ("rois", self.rois, ("R", 7)),
            ("pts", self.pts, ("N", 3)),
            ("grad", self.grad, ("R", "out_x", "out_y", "out_z", "C")),
        ]
        if self.pts_feature is not None:
            specs.append(("pts_feature", self.pts_feature, ("N", "C")))
            checks.dtype("pts_feature", self.pts_feature, self.grad.dtype)
        checks.shapes(*specs)
        _check_geometry(self.rois, self.pts)
        checks.feature_dtype("grad", self.grad)
        check_settings(self.grad.shape[1:4], self.max_pts_per_voxel, "max", self.z_origin)

    def allocate(self) -> Tensor:
        return self.grad.new_empty(self.pts.shape[0], self.grad.shape[4])

    def cpu(self) -> Tensor:
        grad_feature, grad = self.allocate(), self.grad.flatten(1, 3)
        geometry = _native_geometry(
            self.rois, self.pts, self.grad.shape[1:4], self.max_pts_per_voxel, self.z_origin
        )
        features = None if self.pts_feature is None else native.dense_rows(self.pts_feature)
        native.call("roiaware_pool3d_backward", *geometry, grad, features, grad_feature)
        return grad_feature


class PoolFunction(OpFunction):
    @staticmethod
    def save(ctx: Any, call: Pool, results: Tensor) -> tuple[Tensor | None, ...]:
        ctx.settings = call.max_pts_per_voxel, call.z_origin
        return call.rois, call.pts, call.pts_feature if call.mode == "max" else None

    @staticmethod
    def gradients(ctx: Any, grad: Tensor) -> dict[str, Tensor | None]:
        # The geometry only picks cells.
        gradients: dict[str, Tensor | None] = {"rois": None, "pts": None}
        if "pts_feature" in ctx.wanted:
            gradients["pts_feature"] = pool_backward(grad, *ctx.saved_tensors, *ctx.settings)
        return gradients


pool = Operator(Pool, PoolFunction)
pool_backward = Operator(PoolBackward)
