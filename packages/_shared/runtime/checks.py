"""Argument checks. Each error names the argument, the rule and the value received."""

from collections.abc import Sequence
from typing import Any, SupportsIndex, TypeVar

import torch
from torch import Tensor
from torch.compiler import is_compiling

MAX_ITEMS = 2**31 - 1
_NPU_FLOATS = (torch.float32, torch.float16, torch.bfloat16)
_FLOATS = (*_NPU_FLOATS, torch.float64)
_INDICES = (torch.int32, torch.int64)
_PLAIN_NUMBERS = (float, int)
_INTEGERS = range(-(2**62), 2**63)  # below it, schemas keep symbolic sizes
_Choice = TypeVar("_Choice")


def certainly(condition: object) -> bool:
    """Whether `condition` holds, counting one on symbolic sizes as not.

    Deciding it while tracing would specialise the graph, or fail for a data-dependent size. The op
    repeats its checks on real sizes when the graph runs. The busiest checks write `is True` out, as
    a call would double their cost.
    """
    return condition is True


def tensors(**values: object) -> None:
    for name, value in values.items():
        if not isinstance(value, Tensor):
            raise TypeError(f"{name} must be a torch.Tensor, got {type(value).__name__}")
        if value.layout != torch.strided:
            raise TypeError(f"{name} must be a dense tensor, got layout {value.layout}")


def floats(name: str, tensor: Tensor) -> None:
    """Geometry, which is converted to float32 before use."""
    if tensor.dtype not in _FLOATS:
        raise TypeError(f"{name} must be float32, float16, bfloat16 or float64, got {tensor.dtype}")


def features(name: str, tensor: Tensor) -> None:
    if tensor.dtype in _NPU_FLOATS:
        return
    floats(name, tensor)
    if not tensor.is_cpu and tensor.device.type == "npu":
        raise TypeError(f"{name} must be float32, float16 or bfloat16 on an NPU, got torch.float64")


def indices(name: str, tensor: Tensor) -> None:
    if tensor.dtype not in _INDICES:
        raise TypeError(f"{name} must be int32 or int64, got {tensor.dtype}")


def dtype(name: str, tensor: Tensor, expected: torch.dtype) -> None:
    if tensor.dtype != expected:
        raise TypeError(f"{name} must be {expected}, got {tensor.dtype}")


def shapes(*specs: tuple[str, Tensor, tuple[str | int, ...]]) -> None:
    """Checks (name, tensor, dims) triples. A dim is a size, or a label that tensors must agree on.

    shapes(("feat", feat, ("N", "C")), ("geom_feat", geom_feat, ("N", 4)))
    """
    sizes: dict[str, int] = {}
    for name, tensor, dims in specs:
        shape = tensor.shape
        if len(shape) != len(dims):
            raise _shape_error(name, tensor, dims)
        for axis, dim in enumerate(dims):
            if not isinstance(dim, str):
                if (shape[axis] != dim) is True:
                    raise _shape_error(name, tensor, dims)
            elif dim not in sizes:
                sizes[dim] = shape[axis]
            elif (shape[axis] != sizes[dim]) is True:
                source = next(spec[0] for spec in specs if dim in spec[2])
                raise _shape_error(name, tensor, dims, f" with {dim} = {sizes[dim]} as in {source}")


def dimensions(name: str, tensor: Tensor, dims: tuple[str, ...]) -> None:
    """`shapes` for a tensor whose sizes are free."""
    if tensor.ndim != len(dims):
        raise _shape_error(name, tensor, dims)


def _shape_error(
    name: str, tensor: Tensor, dims: tuple[str | int, ...], detail: str = ""
) -> ValueError:
    expected = ", ".join([str(dim) for dim in dims])
    return ValueError(f"{name} must have shape [{expected}]{detail}, got {list(tensor.shape)}")


def at_least(name: str, value: int, minimum: int) -> None:
    if (value < minimum) is True:
        raise ValueError(f"{name} must be at least {minimum}, got {value}")


def countable(name: str, count: int) -> None:
    """A number of points, ranks or cells, which kernels index with int32."""
    if (count > MAX_ITEMS) is True:
        raise ValueError(f"{name} must be at most 2^31 - 1, got {count}")


def choice(name: str, value: object, options: dict[str, _Choice]) -> _Choice:
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {list(options)}, got {value!r}")
    return options[value]


def integer(name: str, value: SupportsIndex) -> int:
    """An int, NumPy integer or 0-d integer tensor, as the int that an op schema takes."""
    number: Any = value
    if type(number) is not int and not isinstance(number, torch.SymInt):
        number = number.item() if getattr(number, "ndim", None) == 0 else number
        if isinstance(number, bool) or not isinstance(number, (int, torch.SymInt)):
            raise TypeError(f"{name} must be an integer, got {value!r}")
        # The TorchScript exporter would freeze the number, such as a batch size, into the graph.
        traced = not is_compiling() and torch._C._is_tracing()
        if traced and isinstance(value, Tensor) and torch.onnx.is_in_onnx_export():
            return value.long()  # type: ignore[return-value]
    if not is_compiling() and type(number) is int and number not in _INTEGERS:
        raise ValueError(f"{name} must fit in 64 bits, got {number}")
    return number  # type: ignore[return-value]


def real(name: str, value: object) -> float:
    """A Python or NumPy number or a 0-d tensor, as a float."""
    number: Any = value
    # First, since torch.compile cannot look for an attribute on a number that it has made symbolic.
    if type(number) in _PLAIN_NUMBERS:
        return float(number)
    number = number.item() if getattr(number, "ndim", None) == 0 else number
    if isinstance(number, bool) or not isinstance(
        number, (int, float, torch.SymInt, torch.SymFloat)
    ):
        raise TypeError(f"{name} must be a number, got {value!r}")
    return float(number)


def integers(name: str, values: object, length: int) -> list[int]:
    """A list, tuple, array or tensor of `length` integers."""
    return [integer(name, value) for value in _sequence(name, values, length)]


def reals(name: str, values: object, length: int) -> list[float]:
    """A list, tuple, array or tensor of `length` numbers."""
    items = _sequence(name, values, length)
    return [float(value) if type(value) in _PLAIN_NUMBERS else real(name, value) for value in items]


def _sequence(name: str, values: Any, length: int) -> Sequence[Any]:
    items = values
    if not isinstance(items, (list, tuple)):
        items = values.tolist() if hasattr(values, "tolist") else values
        if isinstance(items, str) or not isinstance(items, Sequence):
            raise TypeError(f"{name} must be a sequence of {length} numbers, got {values!r}")
    if len(items) != length:
        raise ValueError(f"{name} must have {length} entries, got {len(items)}: {values!r}")
    return items  # type: ignore[no-any-return]
