"""The interpolation op and those for its two gradients.

All three are linear in each float argument, so the derivatives of each are the other two.
Weights and their gradient have the dtype that the features are summed in.
"""

from dataclasses import dataclass
from typing import Any

from torch import Tensor

from .._runtime import checks, native
from .._runtime.dtypes import sum_dtype
from .._runtime.operator import Call, Operator, OpFunction
from ..group_points.function import Group, check_indices


def _check_weight(weight: Tensor, indices: Tensor, features: Tensor) -> None:
    checks.dtype("weight", weight, sum_dtype(features.dtype))
    checks.shapes(("indices", indices, ("B", "N", 3)), ("weight", weight, ("B", "N", 3)))


def _check_features(features: Tensor, indices: Tensor) -> None:
    checks.feature_dtype("features", features)
    checks.shapes(("features", features, ("B", "C", "M")), ("indices", indices, ("B", "N", 3)))
    check_indices(indices, features.shape[2])


def _check_grad(grad: Tensor, indices: Tensor) -> None:
    checks.feature_dtype("grad", grad)
    checks.shapes(("grad", grad, ("B", "C", "N")), ("indices", indices, ("B", "N", 3)))


@dataclass
class Interpolate(Call[Tensor]):
    schema = "three_interpolate(Tensor features, Tensor indices, Tensor weight) -> Tensor"
    features: Tensor
    indices: Tensor
    weight: Tensor

    def check(self) -> None:
        _check_features(self.features, self.indices)
        _check_weight(self.weight, self.indices, self.features)

    def allocate(self) -> Tensor:
        return self.features.new_empty(*self.features.shape[:2], self.indices.shape[1])

    def cpu(self) -> Tensor:
        result, indices = self.allocate(), self.indices.contiguous()
        native.call("three_interpolate", self.features, indices, self.weight.contiguous(), result)
        return result

    def onnx(self) -> Tensor:
        gathered = Group(self.features, self.indices).onnx().to(self.weight.dtype)
        return (gathered * self.weight.unsqueeze(1)).sum(3).to(self.features.dtype)


@dataclass
class InterpolateBackward(Call[Tensor]):
    """The gradient of the features."""

    schema = (
        "three_interpolate_backward(Tensor grad, Tensor indices, Tensor weight, SymInt num_points) "
        "-> Tensor"
    )
    grad: Tensor
    indices: Tensor
    weight: Tensor
    num_points: int

    def check(self) -> None:
        _check_grad(self.grad, self.indices)
        _check_weight(self.weight, self.indices, self.grad)
        checks.at_least("num_points", self.num_points, 0)
        check_indices(self.indices, self.num_points)

    def allocate(self) -> Tensor:
        return checks.new_result(self.grad, (*self.grad.shape[:2], self.num_points), "num_points")

    def cpu(self) -> Tensor:
        result, indices = self.allocate(), self.indices.contiguous()
        weight = self.weight.contiguous()
        native.call("three_interpolate_backward", self.grad, indices, weight, result)
        return result


@dataclass
class InterpolateWeightBackward(Call[Tensor]):
    """The gradient of the weights."""

    schema = (
        "three_interpolate_weight_backward(Tensor grad, Tensor features, Tensor indices) -> Tensor"
    )
    grad: Tensor
    features: Tensor
    indices: Tensor

    def check(self) -> None:
        grad, features = self.grad, self.features
        _check_grad(grad, self.indices)
        _check_features(features, self.indices)
        checks.dtype("grad", grad, features.dtype)
        checks.shapes(("features", features, ("B", "C", "M")), ("grad", grad, ("B", "C", "N")))

    def allocate(self) -> Tensor:
        return self.grad.new_empty(self.indices.shape, dtype=sum_dtype(self.features.dtype))

    def cpu(self) -> Tensor:
        result, indices = self.allocate(), self.indices.contiguous()
        native.call("three_interpolate_weight_backward", self.grad, self.features, indices, result)
        return result


class InterpolateFunction(OpFunction):
    @staticmethod
    def save(ctx: Any, call: Interpolate, results: Tensor) -> tuple[Tensor | None, ...]:
        ctx.num_points = call.features.shape[2]
        # Weights seldom need a gradient, and only theirs needs the features.
        return call.features if call.weight.requires_grad else None, call.indices, call.weight

    @staticmethod
    def gradients(ctx: Any, grad: Tensor) -> dict[str, Tensor]:
        features, indices, weight = ctx.saved_tensors
        gradients = {}
        if "features" in ctx.wanted:
            gradients["features"] = backward_op(grad, indices, weight, ctx.num_points)
        if "weight" in ctx.wanted:
            gradients["weight"] = weight_backward_op(grad, features, indices)
        return gradients


class InterpolateBackwardFunction(OpFunction):
    @staticmethod
    def save(ctx: Any, call: InterpolateBackward, results: Tensor) -> tuple[Tensor, ...]:
        return call.grad, call.indices, call.weight

    @staticmethod
    def gradients(ctx: Any, grad: Tensor) -> dict[str, Tensor]:
        first_grad, indices, weight = ctx.saved_tensors
        return {
            "grad": interpolate_op(grad, indices, weight),
            "weight": weight_backward_op(first_grad, grad, indices),
        }


class InterpolateWeightBackwardFunction(OpFunction):
    @staticmethod
    def save(ctx: Any, call: InterpolateWeightBackward, results: Tensor) -> tuple[Tensor, ...]:
        return call.grad, call.features, call.indices

    @staticmethod
    def gradients(ctx: Any, grad: Tensor) -> dict[str, Tensor]:
        first_grad, features, indices = ctx.saved_tensors
        return {
            "grad": interpolate_op(features, indices, grad),
            "features": backward_op(first_grad, indices, grad, features.shape[2]),
        }


interpolate_op = Operator(Interpolate, InterpolateFunction)
backward_op = Operator(InterpolateBackward, InterpolateBackwardFunction)
weight_backward_op = Operator(InterpolateWeightBackward, InterpolateWeightBackwardFunction)
