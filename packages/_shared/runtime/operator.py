"""Defines a `torch.ops.driving_ops` op from its schema, checks, backends and autograd Function."""

from collections.abc import Callable
from typing import Any, Generic, NoReturn, TypeVar

import torch
from torch import Tensor
from torch.autograd import forward_ad

from .accelerator.device import require_triton
from .plain_call import is_plain_cpu_call

_Result = TypeVar("_Result")

# Registrations last as long as this object.
_LIBRARY = torch.library.Library("driving_ops", "FRAGMENT")


class Operator(Generic[_Result]):
    """An op. Every callable below takes the schema's arguments, in order.

    check: raises for bad dtypes, shapes and numbers. It runs before every implementation, since
        the op can be called directly, and must not read tensor values.
    fake: allocates the results, for tracing and meta tensors.
    cpu, accelerator: the implementations; the latter serves CUDA and the NPU.
    function: the autograd Function, whose forward calls `without_autograd`. Without one, asking
        for a derivative raises.
    integer_results: the op has nothing to differentiate, so autograd is skipped altogether.
    onnx: the same result from torch calls that export as standard ONNX operators.
    """

    def __init__(
        self,
        schema: str,
        *,
        check: Callable[..., object],
        fake: Callable[..., _Result],
        cpu: Callable[..., _Result],
        accelerator: Callable[..., _Result],
        function: type[torch.autograd.Function] | None = None,
        integer_results: bool = False,
        onnx: Callable[..., _Result] | None = None,
    ) -> None:
        self.name: str = _LIBRARY.define(schema, tags=(torch.Tag.pt2_compliant_tag,))
        self.overload: Callable[..., _Result] = getattr(torch.ops.driving_ops, self.name).default
        parameters = torch._C.parse_schema(schema).arguments
        self._parameters = [value.name for value in parameters]
        self._tensors = [at for at, value in enumerate(parameters) if "Tensor" in str(value.type)]
        self._check, self._onnx = check, onnx
        self._differentiable = not integer_results
        self._function = function or _without_derivative(self)

        def on_cpu(*arguments: Any) -> _Result:
            # Any other device among the arguments would have taken the call.
            check(*arguments)
            return cpu(*arguments)

        def on_accelerator(*arguments: Any) -> _Result:
            require_triton(self._common_device(arguments))
            check(*arguments)
            return accelerator(*arguments)

        def on_fakes(*arguments: Any) -> _Result:
            # The exporter retries with a tracer that hides it from `__call__`.
            if onnx is None and _exporting_onnx():
                self._refuse_onnx()
            self._common_device(arguments)
            check(*arguments)
            return fake(*arguments)

        self._on_cpu = on_cpu
        _LIBRARY.impl(self.name, on_cpu, "CPU")
        _LIBRARY.impl(self.name, on_accelerator, "CUDA")
        _LIBRARY.impl(self.name, on_accelerator, "PrivateUse1")
        torch.library.register_fake(f"driving_ops::{self.name}", on_fakes, lib=_LIBRARY)
        autograd = torch.library.fallthrough_kernel if integer_results else self._with_autograd
        _LIBRARY.impl(self.name, autograd, "Autograd")

    def __call__(self, *arguments: Any) -> _Result:
        if is_plain_cpu_call(arguments, self._tensors):
            if self._differentiable and self._needs_gradient(arguments):
                return self._function.apply(*arguments)  # type: ignore[no-any-return]
            return self._on_cpu(*arguments)
        if not _exporting_onnx():
            return self.overload(*arguments)
        if self._onnx is None:
            self._refuse_onnx()
        self._check(*arguments)
        return self._onnx(*arguments)

    def without_autograd(self, *arguments: Any) -> _Result:
        """For a Function's forward, where no gradients are recorded."""
        if is_plain_cpu_call(arguments, self._tensors):
            return self._on_cpu(*arguments)
        return self._below_autograd(arguments)

    def _below_autograd(self, arguments: tuple[Any, ...]) -> _Result:
        with torch._C._AutoDispatchBelowAutograd():
            return self.overload(*arguments)

    # torch.library.register_autograd would let forward-mode derivatives through as zeros, whereas
    # a Function without a `jvp` refuses them.
    def _with_autograd(self, *arguments: Any) -> Any:
        if self._needs_gradient(arguments) or forward_ad._current_level >= 0:
            return self._function.apply(*arguments)
        return self._below_autograd(arguments)

    def _needs_gradient(self, arguments: tuple[Any, ...]) -> bool:
        for position in self._tensors:
            tensor = arguments[position]
            if tensor is not None and tensor.requires_grad:
                return torch.is_grad_enabled()
        return False

    def _common_device(self, arguments: tuple[Any, ...]) -> torch.device:
        placed = [
            (name, tensor.device)
            for name, value in zip(self._parameters, arguments, strict=False)
            for tensor in (value if isinstance(value, list) else [value])
            if isinstance(tensor, Tensor)
        ]
        first, device = placed[0]
        for name, other in placed:
            if other != device:
                raise ValueError(f"{name} must be on the device of {first}, {device}, got {other}")
        return device

    def _refuse_onnx(self) -> NoReturn:
        raise NotImplementedError(
            f"driving_ops::{self.name} cannot be exported to ONNX: no standard operators express "
            "it. Run it outside the exported model and pass its result in."
        )


def _exporting_onnx() -> bool:
    # The first two spare eager calls the import of torch.onnx.
    tracing = torch.compiler.is_compiling() or torch._C._is_tracing()
    return tracing and torch.onnx.is_in_onnx_export()


def _without_derivative(operator: Operator[Any]) -> type[torch.autograd.Function]:
    class WithoutDerivative(torch.autograd.Function):
        @staticmethod
        def forward(ctx: Any, *arguments: Any) -> Any:
            return operator.without_autograd(*arguments)

        @staticmethod
        def backward(ctx: Any, *gradients: Tensor) -> NoReturn:
            raise NotImplementedError(
                f"driving_ops::{operator.name} has no derivative: second derivatives are not "
                "supported"
            )

    return WithoutDerivative
