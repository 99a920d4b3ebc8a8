"""How an op is defined: a `Call` says what it does, and `Operator` registers that with torch."""

from collections.abc import Callable, Mapping
from importlib import import_module
from itertools import compress
from typing import Any, ClassVar, Generic, NoReturn, ParamSpec, TypeVar, cast

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from . import torch_internals
from .accelerator.device import require_triton
from .accelerator.formats import in_plain_memory

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_Implementation = TypeVar("_Implementation", bound=Callable[[Any], Any])

# Registrations last as long as this object.
_LIBRARY = torch.library.Library("driving_ops", "FRAGMENT")


class Call(Generic[_Result]):
    """One call of an op. A subclass is a dataclass whose fields are the schema's arguments."""

    schema: ClassVar[str]

    def check(self) -> None:
        """Raises for bad dtypes, shapes and numbers, without reading any tensor's values.

        It runs before every backend, since saved programs call the op directly.
        """
        raise NotImplementedError

    def allocate(self) -> _Result:
        """The results, not yet filled in. Tracing needs no more, and the backends start here."""
        raise NotImplementedError

    def cpu(self) -> _Result:
        """Runs the C++ kernel."""
        raise NotImplementedError

    def onnx(self) -> _Result:
        """Optional: the same results from torch calls that export as standard ONNX operators."""
        raise NotImplementedError


class OpFunction(torch.autograd.Function):
    """An op's autograd Function. A subclass says what to `save` and gives the `gradients`."""

    operator: ClassVar["Operator[..., Any]"]

    @staticmethod
    def save(ctx: Any, call: Any, results: Any) -> tuple[Tensor | None, ...]:
        """Returns what becomes `ctx.saved_tensors`, and sets any other attributes of `ctx`."""
        return ()

    @staticmethod
    def gradients(ctx: Any, grad: Tensor) -> Mapping[str, Tensor | None]:
        """The arguments' gradients by name, from the first result's.

        `ctx.wanted` names the arguments that need one, and each must be a key. Its value is None
        where the gradient is zero by definition, as for points that only pick an index.
        """
        raise NotImplementedError

    @classmethod
    def forward(cls, ctx: Any, *arguments: Any) -> Any:
        results = cls.operator.without_autograd(*arguments)
        saved = cls.save(ctx, cls.operator.call_type(*arguments), results)
        ctx.save_for_backward(*[None if tensor is None else savable(tensor) for tensor in saved])
        ctx.set_materialize_grads(False)
        return results

    @classmethod
    def backward(cls, ctx: Any, grad: Tensor | None, *of_other_results: Tensor | None) -> Any:
        names = cls.operator.argument_names
        for other in of_other_results:
            if other is not None:
                raise NotImplementedError(
                    f"driving_ops::{cls.operator.name} has a derivative for its first result only"
                )
        needs = ctx.needs_input_grad
        if grad is None:
            return (None,) * len(needs)
        ctx.wanted = wanted = set(compress(names, needs))
        gradients = cls.gradients(ctx, grad)
        if not wanted <= gradients.keys() <= set(names):
            raise KeyError(
                f"{cls.__name__}.gradients must name {sorted(wanted)}, and only arguments of "
                f"driving_ops::{cls.operator.name}, got {sorted(gradients)}"
            )
        return tuple([gradients[name] if name in wanted else None for name in names[: len(needs)]])


class _WithoutDerivative(OpFunction):
    @classmethod
    def backward(cls, ctx: Any, *grads: Any) -> NoReturn:
        raise NotImplementedError(
            f"driving_ops::{cls.operator.name} has no derivative: second derivatives are not "
            "supported"
        )


class Operator(Generic[_Arguments, _Result]):
    """Registers `torch.ops.driving_ops.<name>` for every device, and calls it.

    CUDA and the NPU run the function marked `on_accelerator` in the `accelerator.py` beside the
    `Call`. That file needs Triton, so it is imported when a device first runs the op.

    Args:
        call_type: the op's `Call`.
        function: the autograd Function. Without one, asking for a derivative raises.
        differentiable: False if the results never need a gradient, as indices do not.
    """

    def __init__(
        self,
        call_type: Callable[_Arguments, Call[_Result]],
        function: type[OpFunction] | None = None,
        *,
        differentiable: bool = True,
    ) -> None:
        self.call_type = cast(Any, call_type)
        self.name = _LIBRARY.define(self.call_type.schema, tags=(torch.Tag.pt2_compliant_tag,))
        self._overload: Callable[..., _Result] = getattr(torch.ops.driving_ops, self.name).default
        self.argument_names = torch_internals.argument_names(self._overload)
        if self.argument_names != list(self.call_type.__match_args__):
            raise TypeError(f"the fields of {call_type} must be {self.argument_names}, in order")
        self._accelerator: Callable[[Any], _Result] = self._import_accelerator
        self._has_onnx_form = self.call_type.onnx is not Call.onnx
        self._function = cast(Any, function or type("WithoutDerivative", (_WithoutDerivative,), {}))
        self._function.operator = self

        _LIBRARY.impl(self.name, self._on_cpu, "CPU")
        _LIBRARY.impl(self.name, self._on_device, "CUDA")
        _LIBRARY.impl(self.name, self._on_device, "PrivateUse1")
        torch.library.register_fake(f"driving_ops::{self.name}", self._on_fakes, lib=_LIBRARY)
        autograd = self._with_autograd if differentiable else torch.library.fallthrough_kernel
        _LIBRARY.impl(self.name, autograd, "Autograd")

    def __call__(self, *arguments: _Arguments.args, **named: _Arguments.kwargs) -> _Result:
        if not exporting_onnx():
            return self._overload(*arguments, **named)
        if not self._has_onnx_form:
            self._refuse_onnx()
        return self._checked(*arguments, **named).onnx()

    def on_accelerator(self, implementation: _Implementation) -> _Implementation:
        """Marks the function that runs a checked `Call` of this op on CUDA and the NPU."""
        self._accelerator = implementation
        return implementation

    def without_autograd(self, *arguments: Any) -> _Result:
        with torch_internals.below_autograd():
            return self._overload(*arguments)

    def _checked(self, *arguments: Any, **named: Any) -> Call[_Result]:
        call: Call[_Result] = self.call_type(*arguments, **named)
        call.check()
        return call

    def _on_cpu(self, *arguments: Any) -> _Result:
        if is_dynamo_compiling():
            return _uncompiled(self._on_cpu, arguments)
        # No device check: a tensor on any other device would have sent the call there.
        return self._checked(*arguments).cpu()

    def _import_accelerator(self, call: Any) -> _Result:
        module = import_module(f"{self.call_type.__module__.rpartition('.')[0]}.accelerator")
        if self._accelerator == self._import_accelerator:
            raise NotImplementedError(f"{module.__name__} marks nothing to run {self.name}")
        return self._accelerator(call)

    def _on_device(self, *arguments: Any) -> _Result:
        if is_dynamo_compiling():
            return _uncompiled(self._on_device, arguments)
        require_triton(self._common_device(arguments))
        return self._accelerator(self._checked(*in_plain_memory(arguments)))

    def _on_fakes(self, *arguments: Any) -> _Result:
        # After a refusal the ONNX exporter tries again, with a tracer that `__call__` cannot see.
        if not self._has_onnx_form and exporting_onnx():
            self._refuse_onnx()
        self._common_device(arguments)
        return self._checked(*arguments).allocate()

    # torch.library.register_autograd would let forward-mode derivatives through as zeros, whereas
    # a Function without a `jvp` refuses them.
    def _with_autograd(self, *arguments: Any) -> Any:
        if is_dynamo_compiling():
            return _uncompiled(self._with_autograd, arguments)
        if _needs_gradient(arguments) or torch_internals.in_forward_mode():
            return self._function.apply(*arguments)
        return self.without_autograd(*arguments)

    def _common_device(self, arguments: tuple[Any, ...]) -> torch.device:
        device = None
        for name, value in zip(self.argument_names, arguments, strict=False):
            if not isinstance(value, Tensor):
                continue
            if device is None:
                first, device = name, value.device
            elif value.device != device:
                raise ValueError(
                    f"{name} must be on the device of {first}, {device}, got {value.device}"
                )
        assert device is not None
        return device

    def _refuse_onnx(self) -> NoReturn:
        raise NotImplementedError(
            f"driving_ops::{self.name} cannot be exported to ONNX: no standard operators express "
            "it. Run it outside the exported model and pass its result in."
        )


def _uncompiled(implementation: Callable[..., _Result], arguments: tuple[Any, ...]) -> _Result:
    """Where `torch.compile` breaks its graph at an op, it would go on to compile the op's insides.

    Decorating with `disable` would cost every program the import of the compiler.
    """
    disable: Any = torch.compiler.disable
    return cast(_Result, disable(implementation)(*arguments))


def _needs_gradient(arguments: tuple[Any, ...]) -> bool:
    for value in arguments:
        if getattr(value, "requires_grad", False):
            return torch.is_grad_enabled()
    return False


def unknown_length() -> int:
    """For `allocate`: a symbol for a length that only running the op would tell."""
    return torch.library.get_ctx().new_dynamic_size()  # type: ignore[return-value]


def savable(tensor: Tensor) -> Tensor:
    """`tensor`, or a copy if it was made under `inference_mode`, which autograd refuses to save."""
    if not tensor.is_inference():
        return tensor
    with torch.inference_mode(False):
        return tensor.clone()


def exporting_onnx() -> bool:
    # Asking about tracing first spares eager calls the import of torch.onnx.
    tracing = torch.compiler.is_compiling() or torch_internals.is_jit_tracing()
    return tracing and torch.onnx.is_in_onnx_export()
