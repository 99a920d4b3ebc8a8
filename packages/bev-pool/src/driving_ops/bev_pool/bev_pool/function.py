"""The op behind `bev_pool`, and its gradient."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor

from .._runtime import checks, native
from .._runtime.onnx_forms import scatter_rows
from .._runtime.operator import Call, Operator, OpFunction
from ..arguments import check_extent, map_grid


def _check_cells(geom_feat: Tensor, grid: tuple[int, ...]) -> None:
    checks.index_dtype("geom_feat", geom_feat)
    checks.fits_int32("the number of rows in geom_feat", geom_feat.shape[0])
    check_extent("B, D, H, W", grid)


@dataclass
class BevPool(Call[Tensor]):
    schema = (
        "bev_pool(Tensor feat, Tensor geom_feat, SymInt B, SymInt D, SymInt H, SymInt W) -> Tensor"
    )
    feat: Tensor
    geom_feat: Tensor
    B: int
    D: int
    H: int
    W: int

    @property
    def grid(self) -> tuple[int, int, int, int]:
        return self.B, self.D, self.H, self.W

    def check(self) -> None:
        checks.feature_dtype("feat", self.feat)
        checks.shapes(("feat", self.feat, ("N", "C")), ("geom_feat", self.geom_feat, ("N", 4)))
        _check_cells(self.geom_feat, self.grid)

    def allocate(self) -> Tensor:
        shape = self.B, self.feat.shape[1], self.D, self.H, self.W
        return checks.new_result(self.feat, shape, "B, D, H, W")

    def cpu(self) -> Tensor:
        bev = self.allocate()
        native.call(
            "bev_pool", native.dense_rows(self.feat), native.dense_rows(self.geom_feat), bev
        )
        return bev

    def onnx(self) -> Tensor:
        B, D, H, W = self.grid
        h, w, d, b = (self.geom_feat[:, column].long() for column in range(4))
        kept = (h >= 0) & (h < H) & (w >= 0) & (w < W) & (d >= 0) & (d < D) & (b >= 0) & (b < B)
        cells = ((b * D + d) * H + h) * W + w
        return scatter_rows(self.feat, cells, kept, self.grid).to(self.feat.dtype)


@dataclass
class BevPoolBackward(Call[Tensor]):
    schema = "bev_pool_backward(Tensor grad, Tensor geom_feat) -> Tensor"
    grad: Tensor
    geom_feat: Tensor

    def check(self) -> None:
        checks.feature_dtype("grad", self.grad)
        checks.shapes(
            ("grad", self.grad, ("B", "C", "D", "H", "W")), ("geom_feat", self.geom_feat, ("N", 4))
        )
        _check_cells(self.geom_feat, map_grid(self.grad))

    def allocate(self) -> Tensor:
        return self.grad.new_empty(self.geom_feat.shape[0], self.grad.shape[1])

    def cpu(self) -> Tensor:
        grad_feat, cells = self.allocate(), native.dense_rows(self.geom_feat)
        native.call("bev_pool_backward", self.grad.contiguous(), cells, grad_feat)
        return grad_feat


class BevPoolFunction(OpFunction):
    @staticmethod
    def save(ctx: Any, call: BevPool, results: Tensor) -> tuple[Tensor, ...]:
        return (call.geom_feat,)

    @staticmethod
    def gradients(ctx: Any, grad: Tensor) -> dict[str, Tensor]:
        return {"feat": bev_pool_backward(grad, *ctx.saved_tensors)}


bev_pool = Operator(BevPool, BevPoolFunction)
bev_pool_backward = Operator(BevPoolBackward)
