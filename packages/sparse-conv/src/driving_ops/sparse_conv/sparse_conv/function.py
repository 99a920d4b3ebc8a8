"""The ops behind `sparse_conv`. They take the kernel's taps as one axis, K; see tables.py."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor

from .._runtime import checks, native
from .._runtime.dtypes import sum_dtype
from .._runtime.operator import Call, Operator, OpFunction
from ..tables import check_map


def _widened(values: Tensor) -> Tensor:
    """A row is multiplied many times over, so the C++ kernels have it widened once."""
    return values.to(sum_dtype(values.dtype))


def _check_same_dtype(name: str, tensor: Tensor, features: Tensor) -> None:
    if tensor.dtype != features.dtype:
        raise TypeError(
            f"{name} must have the dtype of features, {features.dtype}, got {tensor.dtype}"
        )


@dataclass
class SparseConv(Call[Tensor]):
    """`reverse` serves only the gradient."""

    schema = (
        "sparse_conv(Tensor features, Tensor weight, Tensor? bias, Tensor table, Tensor? reverse) "
        "-> Tensor"
    )
    features: Tensor
    weight: Tensor
    bias: Tensor | None
    table: Tensor
    reverse: Tensor | None

    def check(self) -> None:
        check_map(self.features, self.table, self.reverse)
        _check_same_dtype("weight", self.weight, self.features)
        weight = ("weight", self.weight, ("Cout", self.table.shape[0] - 1, "Cin"))
        checks.shapes(("features", self.features, ("N", "Cin")), weight)
        if self.bias is not None:
            checks.feature_dtype("bias", self.bias)
            checks.shapes(weight, ("bias", self.bias, ("Cout",)))

    def allocate(self) -> Tensor:
        return self.features.new_empty(self.table.shape[1], self.weight.shape[0])

    def cpu(self) -> Tensor:
        features = native.dense_rows(_widened(self.features))
        bias = None if self.bias is None else self.bias.to(features.dtype).contiguous()
        result = features.new_empty(self.table.shape[1], self.weight.shape[0])
        native.call(
            "sparse_conv", features, _widened(self.weight), bias, self.table.contiguous(), result
        )
        return result.to(self.features.dtype)


@dataclass
class WeightGrad(Call[Tensor]):
    """`[Cout, K, Cin]`. `reverse` serves only the second derivative."""

    schema = (
        "sparse_conv_weight_grad(Tensor features, Tensor grad, Tensor table, Tensor? reverse) "
        "-> Tensor"
    )
    features: Tensor
    grad: Tensor
    table: Tensor
    reverse: Tensor | None

    def check(self) -> None:
        check_map(self.features, self.table, self.reverse)
        _check_same_dtype("grad", self.grad, self.features)
        checks.shapes(("table", self.table, ("taps + 1", "M")), ("grad", self.grad, ("M", "Cout")))

    def allocate(self) -> Tensor:
        taps = self.table.shape[0] - 1
        return self.features.new_empty(self.grad.shape[1], taps, self.features.shape[1])

    def cpu(self) -> Tensor:
        features, grad = (native.dense_rows(_widened(rows)) for rows in (self.features, self.grad))
        result = features.new_empty(grad.shape[1], self.table.shape[0] - 1, features.shape[1])
        native.call("sparse_conv_weight_grad", features, grad, self.table.contiguous(), result)
        return result.to(self.features.dtype)


@dataclass
class BiasGrad(Call[Tensor]):
    """The sum of the rows, widened. The last bits of torch's own follow the CPU's thread count."""

    schema = "sparse_conv_bias_grad(Tensor grad) -> Tensor"
    grad: Tensor

    def check(self) -> None:
        checks.feature_dtype("grad", self.grad)
        checks.shapes(("grad", self.grad, ("M", "Cout")))

    def allocate(self) -> Tensor:
        return self.grad.new_empty(self.grad.shape[1], dtype=sum_dtype(self.grad.dtype))

    def cpu(self) -> Tensor:
        result = self.allocate()
        native.call("sparse_conv_bias_grad", native.dense_rows(_widened(self.grad)), result)
        return result


def _features_grad(grad: Tensor, weight: Tensor, table: Tensor, reverse: Tensor | None) -> Tensor:
    """The convolution back along the map."""
    weight = weight.transpose(0, 2)
    if reverse is None:
        return sparse_conv(grad, weight.flip(1), None, table, None)
    return sparse_conv(grad, weight, None, reverse, table)


class SparseConvFunction(OpFunction):
    @staticmethod
    def save(ctx: Any, call: SparseConv, results: Tensor) -> tuple[Tensor | None, ...]:
        ctx.bias_dtype = None if call.bias is None else call.bias.dtype
        for_features, for_weight = ctx.needs_input_grad[:2]
        return (
            call.features if for_weight else None,
            call.weight if for_features else None,
            call.table,
            call.reverse,
        )

    @staticmethod
    def gradients(ctx: Any, grad: Tensor) -> dict[str, Tensor]:
        features, weight, table, reverse = ctx.saved_tensors
        found = {}
        if "features" in ctx.wanted:
            found["features"] = _features_grad(grad, weight, table, reverse)
        if "weight" in ctx.wanted:
            found["weight"] = weight_grad(features, grad, table, reverse)
        if "bias" in ctx.wanted:
            found["bias"] = bias_grad(grad).to(ctx.bias_dtype)
        return found


class WeightGradFunction(OpFunction):
    @staticmethod
    def save(ctx: Any, call: WeightGrad, results: Tensor) -> tuple[Tensor | None, ...]:
        return call.features, call.grad, call.table, call.reverse

    @staticmethod
    def gradients(ctx: Any, grad: Tensor) -> dict[str, Tensor]:
        features, output_grad, table, reverse = ctx.saved_tensors
        found = {}
        if "features" in ctx.wanted:
            found["features"] = _features_grad(output_grad, grad, table, reverse)
        if "grad" in ctx.wanted:
            found["grad"] = sparse_conv(features, grad, None, table, reverse)
        return found


class BiasGradFunction(OpFunction):
    @staticmethod
    def save(ctx: Any, call: BiasGrad, results: Tensor) -> tuple[()]:
        ctx.rows, ctx.dtype = call.grad.shape[0], call.grad.dtype
        return ()

    @staticmethod
    def gradients(ctx: Any, grad: Tensor) -> dict[str, Tensor]:
        return {"grad": grad.to(ctx.dtype).expand(ctx.rows, -1)}


sparse_conv = Operator(SparseConv, SparseConvFunction)
weight_grad = Operator(WeightGrad, WeightGradFunction)
bias_grad = Operator(BiasGrad, BiasGradFunction)
