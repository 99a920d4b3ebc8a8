"""The op behind `pillar_scatter`, and its gradient."""

from typing import Any

import torch
from torch import Tensor

from .._runtime import checks
from .._runtime.operator import Operator
from ..arguments import is_zyx
from . import accelerator, cpu, onnx


def _check_pillars(coors: Tensor, batch_size: int, ny: int, nx: int, layout: str) -> None:
    checks.indices("coors", coors)
    checks.countable("the number of rows in coors", coors.shape[0])
    checks.countable("the area of output_shape", ny * nx)
    checks.countable("batch_size times the area of output_shape", batch_size * ny * nx)
    is_zyx(layout)


def _check(
    features: Tensor, coors: Tensor, batch_size: int, output_shape: list[int], layout: str
) -> None:
    checks.features("features", features)
    checks.shapes(("features", features, ("M", "C")), ("coors", coors, ("M", 4)))
    checks.at_least("batch_size", batch_size, 0)
    if len(output_shape) != 2 or any(checks.certainly(size < 1) for size in output_shape):
        raise ValueError(f"output_shape must be 2 positive sizes, got {output_shape}")
    _check_pillars(coors, batch_size, output_shape[0], output_shape[1], layout)


def _fake(
    features: Tensor, coors: Tensor, batch_size: int, output_shape: list[int], layout: str
) -> Tensor:
    return features.new_empty((batch_size, features.shape[1], *output_shape))


class _PillarScatter(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, features: Tensor, coors: Tensor, *settings: Any) -> Tensor:
        ctx.save_for_backward(coors)
        ctx.layout = settings[-1]
        return pillar_scatter.without_autograd(features, coors, *settings)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (coors,) = ctx.saved_tensors
        return pillar_scatter_backward(grad, coors, ctx.layout), None, None, None, None


def _check_backward(grad: Tensor, coors: Tensor, layout: str) -> None:
    checks.features("grad", grad)
    checks.shapes(("grad", grad, ("B", "C", "ny", "nx")), ("coors", coors, ("M", 4)))
    batch_size, _, ny, nx = grad.shape
    _check_pillars(coors, batch_size, ny, nx, layout)


def _fake_backward(grad: Tensor, coors: Tensor, layout: str) -> Tensor:
    return grad.new_empty((coors.shape[0], grad.shape[1]))


pillar_scatter: Operator[Tensor] = Operator(
    "pillar_scatter(Tensor features, Tensor coors, SymInt batch_size, SymInt[] output_shape, "
    "str layout) -> Tensor",
    check=_check,
    fake=_fake,
    cpu=cpu.pillar_scatter,
    accelerator=accelerator.pillar_scatter,
    function=_PillarScatter,
    onnx=onnx.pillar_scatter,
)
pillar_scatter_backward = Operator(
    "pillar_scatter_backward(Tensor grad, Tensor coors, str layout) -> Tensor",
    check=_check_backward,
    fake=_fake_backward,
    cpu=cpu.pillar_scatter_backward,
    accelerator=accelerator.pillar_scatter_backward,
)
