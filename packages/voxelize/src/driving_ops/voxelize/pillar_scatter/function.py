"""The op behind `pillar_scatter`, and its gradient."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor

from .._runtime import checks, native
from .._runtime.onnx_forms import scatter_rows
from .._runtime.operator import Call, Operator, OpFunction
from ..arguments import is_zyx, x_column


def _check_pillars(coors: Tensor, batch_size: int, ny: int, nx: int, layout: str) -> None:
    checks.index_dtype("coors", coors)
    checks.fits_int32("the number of rows in coors", coors.shape[0])
    checks.fits_int32("the area of output_shape", ny * nx)
    checks.fits_int32("batch_size times the area of output_shape", batch_size * ny * nx)
    is_zyx(layout)


@dataclass
class PillarScatter(Call[Tensor]):
    schema = (
        "pillar_scatter(Tensor features, Tensor coors, SymInt batch_size, SymInt[] output_shape, "
        "str layout) -> Tensor"
    )
    features: Tensor
    coors: Tensor
    batch_size: int
    output_shape: list[int]
    layout: str

    def check(self) -> None:
        checks.feature_dtype("features", self.features)
        checks.shapes(("features", self.features, ("M", "C")), ("coors", self.coors, ("M", 4)))
        checks.at_least("batch_size", self.batch_size, 0)
        shape = self.output_shape
        if len(shape) != 2 or any(checks.known_true(size < 1) for size in shape):
            raise ValueError(f"output_shape must be 2 positive sizes, got {shape}")
        _check_pillars(self.coors, self.batch_size, shape[0], shape[1], self.layout)

    def allocate(self) -> Tensor:
        shape = self.batch_size, self.features.shape[1], *self.output_shape
        return checks.new_result(self.features, shape, "batch_size and output_shape")

    def cpu(self) -> Tensor:
        bev = self.allocate()
        features, coors = native.dense_rows(self.features), native.dense_rows(self.coors)
        native.call("pillar_scatter", features, coors, x_column(self.layout), bev)
        return bev

    def onnx(self) -> Tensor:
        batch_size, (ny, nx) = self.batch_size, self.output_shape
        b, y, x = (self.coors[:, column].long() for column in (0, 2, x_column(self.layout)))
        inside = (b >= 0) & (b < batch_size) & (y >= 0) & (y < ny) & (x >= 0) & (x < nx)
        bev = scatter_rows(self.features, (b * ny + y) * nx + x, inside, (batch_size, ny, nx))
        return bev.to(self.features.dtype)


@dataclass
class PillarScatterBackward(Call[Tensor]):
    schema = "pillar_scatter_backward(Tensor grad, Tensor coors, str layout) -> Tensor"
    grad: Tensor
    coors: Tensor
    layout: str

    def check(self) -> None:
        checks.feature_dtype("grad", self.grad)
        checks.shapes(("grad", self.grad, ("B", "C", "ny", "nx")), ("coors", self.coors, ("M", 4)))
        batch_size, _, ny, nx = self.grad.shape
        _check_pillars(self.coors, batch_size, ny, nx, self.layout)

    def allocate(self) -> Tensor:
        return self.grad.new_empty(self.coors.shape[0], self.grad.shape[1])

    def cpu(self) -> Tensor:
        grad_features = self.allocate()
        grad, coors = self.grad.contiguous(), native.dense_rows(self.coors)
        native.call("pillar_scatter_backward", grad, coors, x_column(self.layout), grad_features)
        return grad_features


class PillarScatterFunction(OpFunction):
    @staticmethod
    def save(ctx: Any, call: PillarScatter, results: Tensor) -> tuple[Tensor, ...]:
        ctx.layout = call.layout
        return (call.coors,)

    @staticmethod
    def gradients(ctx: Any, grad: Tensor) -> dict[str, Tensor]:
        (coors,) = ctx.saved_tensors
        return {"features": pillar_scatter_backward(grad, coors, ctx.layout)}


pillar_scatter = Operator(PillarScatter, PillarScatterFunction)
pillar_scatter_backward = Operator(PillarScatterBackward)
