"""The op behind `splat`, and its gradient."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from .._runtime import checks, native
from .._runtime.onnx_forms import scatter_rows, widened
from .._runtime.operator import Call, Operator, OpFunction
from ..arguments import WeightedPoolBackward, check_extent, check_lifted
from ..plan_splat.function import FRUSTUM, TABLES, PlanRanks, check_point_cells


def _check_operands(depth: Tensor, feat: Tensor, point_cells: Tensor) -> None:
    checks.shapes(
        ("plan", point_cells, FRUSTUM),
        ("depth", depth, FRUSTUM),
        ("feat", feat, ("B", "N", "h", "w", "C")),
    )
    check_lifted(depth, feat)


@dataclass
class Splat(Call[Tensor]):
    schema = f"bev_splat(Tensor depth, Tensor feat, {TABLES}, SymInt[] grid) -> Tensor"
    depth: Tensor
    feat: Tensor
    point_cells: Tensor
    ranks_depth: Tensor
    ranks_feat: Tensor
    interval_cells: Tensor
    interval_offsets: Tensor
    grid: Sequence[int]

    @property
    def plan(self) -> PlanRanks:
        return PlanRanks(
            self.point_cells,
            self.ranks_depth,
            self.ranks_feat,
            self.interval_cells,
            self.interval_offsets,
        )

    def check(self) -> None:
        self.plan.check()
        _check_operands(self.depth, self.feat, self.point_cells)
        if len(self.grid) != 3:
            raise ValueError(f"grid must be (Z, Y, X), got {self.grid}")
        check_extent("the batch size and grid", (self.depth.shape[0], *self.grid))

    def allocate(self) -> Tensor:
        shape = self.feat.shape[0], self.feat.shape[4], *self.grid
        return checks.new_result(self.feat, shape, "the plan's grid")

    def cpu(self) -> Tensor:
        bev, inputs = self.allocate(), (self.depth, self.feat, *self.plan.sorted_tables)
        native.call("splat", *[tensor.contiguous() for tensor in inputs], bev)
        return bev

    def onnx(self) -> Tensor:
        rows = (widened(self.depth).unsqueeze(-1) * widened(self.feat).unsqueeze(2)).flatten(0, 4)
        cells, grid = self.point_cells.flatten().long(), (self.depth.shape[0], *self.grid)
        return scatter_rows(rows, cells, cells >= 0, grid).to(self.feat.dtype)


@dataclass
class SplatBackward(WeightedPoolBackward):
    schema = (
        "bev_splat_backward(Tensor grad, Tensor depth, Tensor feat, Tensor point_cells) "
        "-> (Tensor, Tensor)"
    )
    point_cells: Tensor

    def check(self) -> None:
        check_point_cells(self.point_cells)
        _check_operands(self.depth, self.feat, self.point_cells)
        super().check()

    def cpu(self) -> tuple[Tensor, Tensor]:
        if self.is_empty():
            return self.zeros()
        gradients = self.allocate()
        inputs = self.grad.contiguous(), self.depth.contiguous(), self.feat.contiguous()
        native.call("splat_backward", *inputs, *gradients, self.point_cells.contiguous())
        return gradients


class SplatFunction(OpFunction):
    @staticmethod
    def save(ctx: Any, call: Splat, results: Tensor) -> tuple[Tensor, ...]:
        return call.depth, call.feat, call.point_cells

    @staticmethod
    def gradients(ctx: Any, grad: Tensor) -> dict[str, Tensor]:
        grad_depth, grad_feat = splat_backward(grad, *ctx.saved_tensors)
        return {"depth": grad_depth, "feat": grad_feat}


splat = Operator(Splat, SplatFunction)
splat_backward = Operator(SplatBackward)
