"""The ops behind `deform_conv2d`."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor

from .._runtime import checks
from .._runtime.dtypes import sum_dtype
from .._runtime.operator import Call, Operator, OpFunction
from . import onnx_form
from .columns import Columns, Grads
from .layer import Layer

_SIZES = "SymInt[] stride, SymInt[] padding, SymInt[] dilation"
_Grads = tuple[Tensor, Tensor, Tensor, Tensor]


@dataclass
class Convolution(Layer, Call[Tensor]):
    schema = (
        "deform_conv2d(Tensor input, Tensor offset, Tensor weight, Tensor? bias, Tensor? mask, "
        f"{_SIZES}) -> Tensor"
    )
    input: Tensor
    offset: Tensor
    weight: Tensor
    bias: Tensor | None
    mask: Tensor | None
    stride: list[int]
    padding: list[int]
    dilation: list[int]

    def check(self) -> None:
        self.check_layer()
        if self.bias is not None:
            checks.feature_dtype("bias", self.bias)
            checks.shapes(("bias", self.bias, (self.weight.shape[0],)))

    def allocate(self) -> Tensor:
        return self.input.new_empty(self.result_shape)

    def on_any_device(self) -> Tensor:
        result = self.allocate()
        if result.numel() > 0:
            Columns(self).convolve(self.bias, result)
        return result

    cpu = on_any_device

    def onnx(self) -> Tensor:
        return onnx_form.convolution(self, self.bias)


@dataclass
class ConvolutionGrads(Layer, Call[_Grads]):
    """Those of `input`, `offset`, `weight` and `mask`. One that is not asked for is empty."""

    schema = (
        "deform_conv2d_grads(Tensor grad, Tensor input, Tensor offset, Tensor weight, "
        f"Tensor? mask, {_SIZES}, bool for_input, bool for_taps, bool for_weight) "
        "-> (Tensor, Tensor, Tensor, Tensor)"
    )
    grad: Tensor
    input: Tensor
    offset: Tensor
    weight: Tensor
    mask: Tensor | None
    stride: list[int]
    padding: list[int]
    dilation: list[int]
    for_input: bool
    for_taps: bool
    for_weight: bool

    def check(self) -> None:
        self.check_layer()
        checks.dtype("grad", self.grad, self.input.dtype)
        checks.shapes(("grad", self.grad, self.result_shape))

    def allocate(self) -> _Grads:
        def like(tensor: Tensor | None, is_wanted: bool) -> Tensor:
            if tensor is None or not is_wanted:
                return self.grad.new_empty(0)
            return tensor.new_empty(tensor.shape)

        return (
            like(self.input, self.for_input),
            like(self.offset, self.for_taps),
            like(self.weight, self.for_weight),
            like(self.mask, self.for_taps),
        )

    def on_any_device(self) -> _Grads:
        grads = self.allocate()
        if self.grad.numel() == 0:
            for grad in grads:
                grad.zero_()
        else:
            wanted = Grads(*[grad if grad.ndim == 4 else None for grad in grads])
            Columns(self).differentiate(self.grad, wanted)
        return grads

    cpu = on_any_device


class ConvolutionFunction(OpFunction):
    @staticmethod
    def save(ctx: Any, call: Convolution, results: Tensor) -> tuple[Tensor | None, ...]:
        ctx.sizes = call.stride, call.padding, call.dilation
        ctx.bias_dtype = None if call.bias is None else call.bias.dtype
        return call.input, call.offset, call.weight, call.mask

    @staticmethod
    def gradients(ctx: Any, grad: Tensor) -> dict[str, Tensor]:
        wanted, found = ctx.wanted, {}
        if wanted != {"bias"}:
            flags = "input" in wanted, "offset" in wanted or "mask" in wanted, "weight" in wanted
            arguments: list[Any] = [grad, *ctx.saved_tensors, *ctx.sizes, *flags]
            grads = convolution_grads(*arguments)
            found = dict(zip(("input", "offset", "weight", "mask"), grads, strict=True))
        if "bias" in wanted:
            found["bias"] = grad.sum((0, 2, 3), dtype=sum_dtype(grad.dtype)).to(ctx.bias_dtype)
        return found


convolution = Operator(Convolution, ConvolutionFunction)
convolution_grads = Operator(ConvolutionGrads)
