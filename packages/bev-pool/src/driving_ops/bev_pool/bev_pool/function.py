"""The op behind `bev_pool`, and its gradient."""

from typing import Any

import torch
from torch import Tensor

from .._runtime import checks
from .._runtime.operator import Operator
from ..arguments import check_extent, map_grid
from . import accelerator, cpu, onnx


def _check_cells(geom_feat: Tensor, grid: tuple[int, ...]) -> None:
    checks.indices("geom_feat", geom_feat)
    checks.countable("the number of rows in geom_feat", geom_feat.shape[0])
    check_extent("B, D, H, W", grid)


def _check(feat: Tensor, geom_feat: Tensor, *grid: int) -> None:
    checks.features("feat", feat)
    checks.shapes(("feat", feat, ("N", "C")), ("geom_feat", geom_feat, ("N", 4)))
    _check_cells(geom_feat, grid)


def _fake(feat: Tensor, geom_feat: Tensor, B: int, D: int, H: int, W: int) -> Tensor:
    return feat.new_empty(B, feat.shape[1], D, H, W)


class _BevPool(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, feat: Tensor, geom_feat: Tensor, *grid: int) -> Tensor:
        ctx.save_for_backward(geom_feat)
        return bev_pool.without_autograd(feat, geom_feat, *grid)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        return bev_pool_backward(grad, *ctx.saved_tensors), *[None] * 5


def _check_backward(grad: Tensor, geom_feat: Tensor) -> None:
    checks.features("grad", grad)
    checks.shapes(("grad", grad, ("B", "C", "D", "H", "W")), ("geom_feat", geom_feat, ("N", 4)))
    _check_cells(geom_feat, map_grid(grad))


def _fake_backward(grad: Tensor, geom_feat: Tensor) -> Tensor:
    return grad.new_empty(geom_feat.shape[0], grad.shape[1])


bev_pool: Operator[Tensor] = Operator(
    "bev_pool(Tensor feat, Tensor geom_feat, SymInt B, SymInt D, SymInt H, SymInt W) -> Tensor",
    check=_check,
    fake=_fake,
    cpu=cpu.bev_pool,
    accelerator=accelerator.bev_pool,
    function=_BevPool,
    onnx=onnx.bev_pool,
)
bev_pool_backward = Operator(
    "bev_pool_backward(Tensor grad, Tensor geom_feat) -> Tensor",
    check=_check_backward,
    fake=_fake_backward,
    cpu=cpu.bev_pool_backward,
    accelerator=accelerator.bev_pool_backward,
)
