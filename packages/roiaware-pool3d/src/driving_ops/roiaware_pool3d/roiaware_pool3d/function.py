"""The pooling op and its gradient.

Backward finds each cell's points again instead of keeping them, so nothing of the result's size
stays alive between the two passes.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._runtime import checks
from .._runtime.operator import Operator
from ..boxes import origin_level
from . import accelerator, cpu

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
        if checks.certainly((size < 1) | (size > _MAX_AXIS_CELLS)):
            raise ValueError(f"out_size must be 1 to 2^24 on each axis, got {list(out_size)}")
    checks.countable("the product of out_size", out_size[0] * out_size[1] * out_size[2])
    checks.at_least("max_pts_per_voxel", max_pts_per_voxel, 2)
    if mode not in MODES:
        raise ValueError(f"mode must be one of {list(MODES)}, got {mode!r}")
    origin_level(z_origin)


def _check_geometry(rois: Tensor, pts: Tensor) -> None:
    checks.floats("rois", rois)
    checks.floats("pts", pts)
    checks.countable("the number of pts", pts.shape[0])


def _check(rois: Tensor, pts: Tensor, pts_feature: Tensor, *settings: Any) -> None:
    checks.shapes(
        ("rois", rois, ("R", 7)), ("pts", pts, ("N", 3)), ("pts_feature", pts_feature, ("N", "C"))
    )
    _check_geometry(rois, pts)
    checks.features("pts_feature", pts_feature)
    check_settings(*settings)


def _fake(rois: Tensor, pts: Tensor, pts_feature: Tensor, out_size: list[int], *_: Any) -> Tensor:
    return pts_feature.new_empty((rois.shape[0], *out_size, pts_feature.shape[1]))


def _check_backward(
    grad: Tensor,
    rois: Tensor,
    pts: Tensor,
    pts_feature: Tensor | None,
    max_pts_per_voxel: int,
    z_origin: str,
) -> None:
    specs = [
        ("rois", rois, ("R", 7)),
        ("pts", pts, ("N", 3)),
        ("grad", grad, ("R", "out_x", "out_y", "out_z", "C")),
    ]
    if pts_feature is not None:
        specs.append(("pts_feature", pts_feature, ("N", "C")))
        checks.dtype("pts_feature", pts_feature, grad.dtype)
    checks.shapes(*specs)
    _check_geometry(rois, pts)
    checks.features("grad", grad)
    check_settings(grad.shape[1:4], max_pts_per_voxel, "max", z_origin)


def _fake_backward(grad: Tensor, rois: Tensor, pts: Tensor, *_: Any) -> Tensor:
    return grad.new_empty((pts.shape[0], grad.shape[4]))


class _Pool(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rois: Tensor, pts: Tensor, pts_feature: Tensor, *settings: Any) -> Tensor:
        _, ctx.max_pts_per_voxel, mode, ctx.z_origin = settings
        ctx.save_for_backward(rois, pts, pts_feature if mode == "max" else None)
        return pool.without_autograd(rois, pts, pts_feature, *settings)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        grad_feature = None
        if ctx.needs_input_grad[2]:
            arguments = *ctx.saved_tensors, ctx.max_pts_per_voxel, ctx.z_origin
            grad_feature = _pool_backward(grad, *arguments)
        return None, None, grad_feature, None, None, None, None


pool: Operator[Tensor] = Operator(
    "roiaware_pool3d(Tensor rois, Tensor pts, Tensor pts_feature, SymInt[] out_size, "
    "SymInt max_pts_per_voxel, str mode, str z_origin) -> Tensor",
    check=_check,
    fake=_fake,
    cpu=cpu.pool,
    accelerator=accelerator.pool,
    function=_Pool,
)

# `pts_feature` is given for max pooling and None for the average.
_pool_backward: Operator[Tensor] = Operator(
    "roiaware_pool3d_backward(Tensor grad, Tensor rois, Tensor pts, Tensor? pts_feature, "
    "SymInt max_pts_per_voxel, str z_origin) -> Tensor",
    check=_check_backward,
    fake=_fake_backward,
    cpu=cpu.pool_backward,
    accelerator=accelerator.pool_backward,
)
