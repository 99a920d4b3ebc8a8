"""The op behind `splat`, and its gradient."""

from typing import Any

import torch
from torch import Tensor

from .._runtime import checks
from .._runtime.operator import Operator
from ..arguments import check_extent, check_lifted, check_map_gradient, empty_gradients
from ..plan_splat.function import FRUSTUM, TABLES, check_point_cells, check_tables
from . import accelerator, cpu, onnx


def _check_operands(depth: Tensor, feat: Tensor, point_cells: Tensor) -> None:
    checks.shapes(
        ("plan", point_cells, FRUSTUM),
        ("depth", depth, FRUSTUM),
        ("feat", feat, ("B", "N", "h", "w", "C")),
    )
    check_lifted(depth, feat)


def _check(depth: Tensor, feat: Tensor, *plan: Any) -> None:
    *tables, grid = plan
    check_tables(*tables)
    _check_operands(depth, feat, tables[0])
    if len(grid) != 3:
        raise ValueError(f"grid must be (Z, Y, X), got {grid}")
    check_extent("the batch size and grid", (depth.shape[0], *grid))


def _fake(depth: Tensor, feat: Tensor, *plan: Any) -> Tensor:
    return feat.new_empty(feat.shape[0], feat.shape[4], *plan[-1])


class _Splat(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, depth: Tensor, feat: Tensor, point_cells: Tensor, *rest: Any) -> Tensor:
        ctx.save_for_backward(depth, feat, point_cells)
        return splat.without_autograd(depth, feat, point_cells, *rest)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        return *splat_backward(grad, *ctx.saved_tensors), *[None] * 6


def _check_backward(grad: Tensor, depth: Tensor, feat: Tensor, point_cells: Tensor) -> None:
    check_point_cells(point_cells)
    _check_operands(depth, feat, point_cells)
    check_map_gradient(grad, feat)


splat: Operator[Tensor] = Operator(
    f"bev_splat(Tensor depth, Tensor feat, {TABLES}, SymInt[] grid) -> Tensor",
    check=_check,
    fake=_fake,
    cpu=cpu.splat,
    accelerator=accelerator.splat,
    function=_Splat,
    onnx=onnx.splat,
)
splat_backward = Operator(
    "bev_splat_backward(Tensor grad, Tensor depth, Tensor feat, Tensor point_cells) "
    "-> (Tensor, Tensor)",
    check=_check_backward,
    fake=empty_gradients,
    cpu=cpu.splat_backward,
    accelerator=accelerator.splat_backward,
)
