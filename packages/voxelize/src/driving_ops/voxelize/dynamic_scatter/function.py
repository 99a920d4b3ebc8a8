"""The op behind `dynamic_scatter`, and its gradient."""

from typing import Any

import torch
from torch import Tensor

from .._runtime import checks
from .._runtime.operator import Operator
from .._runtime.reduction import REDUCTIONS
from . import accelerator, cpu


def _check(feats: Tensor, coors: Tensor, reduce_type: str, return_map: bool) -> None:
    checks.features("feats", feats)
    checks.indices("coors", coors)
    checks.shapes(("feats", feats, ("N", "C")), ("coors", coors, ("N", "3 or 4")))
    if checks.certainly(coors.shape[1] < 3) or checks.certainly(coors.shape[1] > 4):
        raise ValueError(f"coors must have shape [N, 3 or 4], got {list(coors.shape)}")
    checks.countable("the number of points", feats.shape[0])
    checks.choice("reduce_type", reduce_type, REDUCTIONS)


def _fake(
    feats: Tensor, coors: Tensor, reduce_type: str, return_map: bool
) -> tuple[Tensor, Tensor, Tensor]:
    voxels = torch.library.get_ctx().new_dynamic_size()
    return (
        feats.new_empty((voxels, feats.shape[1])),
        coors.new_empty((voxels, coors.shape[1]), dtype=torch.int32),
        coors.new_empty((coors.shape[0] if return_map else 0,), dtype=torch.int32),
    )


def _check_backward(
    grad: Tensor, point_voxel: Tensor, feats: Tensor | None, reduce_type: str
) -> None:
    checks.features("grad", grad)
    checks.dtype("point_voxel", point_voxel, torch.int32)
    specs = [("grad", grad, ("M", "C")), ("point_voxel", point_voxel, ("N",))]
    if feats is not None:
        checks.dtype("feats", feats, grad.dtype)
        specs.append(("feats", feats, ("N", "C")))
    checks.shapes(*specs)
    checks.countable("the number of points", point_voxel.shape[0])
    checks.countable("the number of voxels", grad.shape[0])
    checks.choice("reduce_type", reduce_type, REDUCTIONS)
    if (feats is None) == (reduce_type == "max"):
        raise ValueError(f"feats must be given for 'max' and only then, got {reduce_type!r}")


def _fake_backward(grad: Tensor, point_voxel: Tensor, *_: Any) -> Tensor:
    return grad.new_empty((point_voxel.shape[0], grad.shape[1]))


class _Scatter(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, feats: Tensor, coors: Tensor, reduce_type: str, return_map: bool
    ) -> tuple[Tensor, ...]:
        *voxels, point_voxel = scatter.without_autograd(feats, coors, reduce_type, True)
        # Finding the maxima again costs no more than recording them, and keeps no [M, C] table.
        ctx.save_for_backward(point_voxel, feats if reduce_type == "max" else None)
        ctx.reduce_type = reduce_type
        ctx.set_materialize_grads(False)
        return *voxels, point_voxel if return_map else point_voxel.new_empty(0)

    @staticmethod
    def backward(ctx: Any, grad: Tensor | None, *_: None) -> tuple[Tensor | None, ...]:
        if grad is not None:
            grad = _scatter_backward(grad, *ctx.saved_tensors, ctx.reduce_type)
        return grad, None, None, None


# The third result, each point's voxel, is empty unless `return_map` asks for it.
scatter: Operator[tuple[Tensor, Tensor, Tensor]] = Operator(
    "dynamic_scatter(Tensor feats, Tensor coors, str reduce_type, bool return_map) "
    "-> (Tensor, Tensor, Tensor)",
    check=_check,
    fake=_fake,
    cpu=cpu.scatter,
    accelerator=accelerator.scatter,
    function=_Scatter,
)

_scatter_backward: Operator[Tensor] = Operator(
    "dynamic_scatter_backward(Tensor grad, Tensor point_voxel, Tensor? feats, str reduce_type) "
    "-> Tensor",
    check=_check_backward,
    fake=_fake_backward,
    cpu=cpu.scatter_backward,
    accelerator=accelerator.scatter_backward,
)
