"""Argument checks. Each error names the argument, the rule and the value received."""

import math
import os
from collections.abc import Sequence
from functools import cache
from typing import Any, Protocol, SupportsIndex, TypeVar, cast

import torch
from torch import Tensor
from torch.compiler import is_compiling

from .torch_internals import follows_traced_inputs, is_jit_tracing

MAX_ITEMS = 2**31 - 1
_FLOATS = (torch.float32, torch.float16, torch.bfloat16, torch.float64)
_INDICES = (torch.int32, torch.int64)
_PLAIN_NUMBERS = (float, int)
_INTEGERS = range(-(2**62), 2**63)  # torch reserves lower values for symbolic sizes
_Choice = TypeVar("_Choice")


class _Array(Protocol):
    def tolist(self) -> Any: ...


# A list, tuple, NumPy array or tensor.
Numbers = Sequence[Any] | _Array


def known_true(condition: object) -> bool:
    """Whether `condition` holds, or False if it is about sizes that tracing has left symbolic.

    Deciding it then would tie the graph to one size, or fail. The op repeats its checks on real
    sizes when the graph runs.
    """
    return condition is True


def tensors(**values: object) -> None:
    for name, value in values.items():
        if not isinstance(value, Tensor):
            raise TypeError(f"{name} must be a torch.Tensor, got {type(value).__name__}")
        if value.layout != torch.strided:
            raise TypeError(f"{name} must be a dense tensor, got layout {value.layout}")


def float_dtype(name: str, tensor: Tensor) -> None:
    """Any float, as for coordinates, which kernels convert themselves."""
    if tensor.dtype not in _FLOATS:
        raise TypeError(f"{name} must be float32, float16, bfloat16 or float64, got {tensor.dtype}")


def feature_dtype(name: str, tensor: Tensor) -> None:
    """A float that the tensor's device can compute in."""
    float_dtype(name, tensor)
    if tensor.dtype == torch.float64 and tensor.device.type == "npu":
        raise TypeError(f"{name} must be float32, float16 or bfloat16 on an NPU, got torch.float64")


def index_dtype(name: str, tensor: Tensor) -> None:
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
            # `is True` is `known_true`, without a call for each dim of each op.
            if type(dim) is not str:
                if (shape[axis] != dim) is True:
                    raise _shape_error(name, tensor, dims)
            elif dim not in sizes:
                sizes[dim] = shape[axis]
            elif (shape[axis] != sizes[dim]) is True:
                source = next(spec[0] for spec in specs if dim in spec[2])
                raise _shape_error(name, tensor, dims, f" with {dim} = {sizes[dim]} as in {source}")


def _shape_error(
    name: str, tensor: Tensor, dims: tuple[str | int, ...], detail: str = ""
) -> ValueError:
    expected = ", ".join([str(dim) for dim in dims])
    return ValueError(f"{name} must have shape [{expected}]{detail}, got {list(tensor.shape)}")


def at_least(name: str, value: int, minimum: int) -> None:
    if known_true(value < minimum):
        raise ValueError(f"{name} must be at least {minimum}, got {value}")


def fits_int32(name: str, count: int) -> None:
    """A number of points, ranks or cells, which kernels index with int32."""
    if known_true(count > MAX_ITEMS):
        raise ValueError(f"{name} must be at most 2^31 - 1, got {count}")


def refuse_jit_trace(call: str) -> None:
    """For calls that pass on their input's sizes, which a trace would keep for other inputs."""
    if is_jit_tracing() and not torch.onnx.is_in_onnx_export():
        raise NotImplementedError(
            f"{call} cannot be traced by torch.jit.trace, which would freeze the sizes of its "
            "input. Use torch.export, or call it outside the traced model and pass its result in."
        )


class ResultTooLargeError(ValueError, RuntimeError):
    """A bad argument, which code that catches the allocator's `RuntimeError` also catches."""


def new_result(
    like: Tensor, shape: Sequence[int], sized_by: str, dtype: torch.dtype | None = None
) -> Tensor:
    """`like.new_empty`, which blames the argument `sized_by` for a size that could never fit."""
    if type(like) is Tensor and not like.is_meta:
        needed = math.prod(shape) * (dtype or like.dtype).itemsize
        if needed > (memory := _memory_bytes(like.device)):
            raise ResultTooLargeError(
                f"{sized_by} must leave the result within the {memory / 1e9:.0f} GB of "
                f"{like.device}, got shape {list(shape)}: cannot allocate memory for its "
                f"{needed / 1e9:.0f} GB"
            )
    return like.new_empty(*shape, dtype=dtype)


@cache
def _memory_bytes(device: torch.device) -> int:
    if device.type == "cpu":
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return int(torch.get_device_module(device).get_device_properties(device).total_memory)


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
        if follows_traced_inputs(value):
            # Ops are exported as torch calls, which take the tensor itself as a size.
            if not torch.onnx.is_in_onnx_export():
                raise _frozen_by_trace(name)
            return cast(Any, value).long()  # type: ignore[no-any-return]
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
    if follows_traced_inputs(value):
        raise _frozen_by_trace(name)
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
        if follows_traced_inputs(values) and values.ndim == 1:
            items = values.unbind()
        elif hasattr(values, "tolist"):
            items = values.tolist()
        if isinstance(items, str) or not isinstance(items, Sequence):
            raise TypeError(f"{name} must be a sequence of {length} numbers, got {values!r}")
    if len(items) != length:
        raise ValueError(f"{name} must have {length} entries, got {len(items)}: {values!r}")
    return items  # type: ignore[no-any-return]


def _frozen_by_trace(name: str) -> NotImplementedError:
    return NotImplementedError(
        f"{name} must not come from the inputs of a traced model or from their sizes, since "
        "torch.jit.trace would keep this value for all other inputs. Use torch.export, or pass a "
        "Python number if the value never changes."
    )
