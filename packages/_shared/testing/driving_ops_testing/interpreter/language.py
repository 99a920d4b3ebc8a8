"""Makes Triton's interpreter fast enough for a test suite, and its casts those of hardware."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import triton.language as tl
from triton.language import core  # noqa: F401 (the interpreter finds it among these globals)
from triton.runtime import interpreter

_TORCH_FLOATS = {
    "fp16": torch.float16,
    "bf16": torch.bfloat16,
    "fp32": torch.float32,
    "fp64": torch.float64,
}
# The interpreter spends its time on type rules, and loops repeat the same few small operands.
_PURE_FUNCTIONS = ("arange", "cast", "expand_dims", "full", "maximum", "minimum", "where")
_PURE_METHODS = (
    *("to", "__getitem__", "__add__", "__sub__", "__mul__", "__floordiv__", "__mod__"),
    *("__and__", "__or__", "__eq__", "__ne__", "__lt__", "__le__", "__gt__", "__ge__"),
)
_LARGEST_REMEMBERED = 128
_MOST_REMEMBERED = 8192


def install() -> None:
    builder = interpreter.interpreter_builder
    # Triton redirects the language anew on every call of a device function; once is enough.
    interpreter._patch_lang(install)
    interpreter.InterpretedFunction.__call__ = _call_device_function
    # This repeats each integer operation in 64 bits for an assertion that only debug mode keeps.
    builder.options = dataclasses.replace(builder.options, sanitize_overflow=False)
    builder.binary_op = _binary_op
    tl.tensor.__index__ = lambda scalar: scalar.handle.data.item()
    _cast_bfloat16_with_torch(builder)
    _widen_bfloat16_in_products(builder)
    interpreter._get_np_dtype = _remembering(interpreter._get_np_dtype, lambda dtype: dtype.name)
    for name in _PURE_FUNCTIONS:
        setattr(tl, name, _remembering(getattr(tl, name), _operand_key))
    for name in _PURE_METHODS:
        setattr(tl.tensor, name, _remembering(getattr(tl.tensor, name), _operand_key))


def _call_device_function(function: Any, *args: Any, **kwargs: Any) -> Any:
    return function.rewrite()(*args, **kwargs)


def _remembering(pure: Callable[..., Any], key_of: Callable[[Any], object]) -> Callable[..., Any]:
    """Reuses the result for operands seen before; those whose key is None are not kept."""
    results: dict[tuple[object, ...], Any] = {}

    def remembered(*operands: Any, **named: Any) -> Any:
        key = tuple(map(key_of, operands))
        if named or None in key:
            return pure(*operands, **named)
        if key not in results:
            if len(results) == _MOST_REMEMBERED:
                results.clear()
            results[key] = pure(*operands)
        return results[key]

    return remembered


def _operand_key(operand: Any) -> object:
    if not isinstance(operand, tl.tensor):
        return repr(operand)
    handle = operand.handle
    if handle.data.size > _LARGEST_REMEMBERED:
        return None
    return operand.type.name, handle.data.tobytes()


def _binary_op(left: Any, right: Any, operation: Any) -> Any:
    """The interpreter gives a comparison its operands' type, which a broadcast then acts on."""
    assert left.dtype.scalar is not tl.bfloat16, "widen bfloat16 before computing with it"
    data = operation(left.data, right.data)
    return interpreter.TensorHandle(data, tl.int1 if data.dtype == bool else left.dtype.scalar)


def _cast_bfloat16_with_torch(builder: Any) -> None:
    """The interpreter keeps bfloat16 as its bits, and truncates where hardware rounds."""
    cast = builder.cast_impl

    def cast_impl(source: Any, target: Any) -> Any:
        names = source.dtype.scalar.name, target.scalar.name
        if "bf16" not in names:
            return cast(source, target)
        data = np.array(source.data)
        if names[0] == "bf16":
            floats = torch.from_numpy(data.view(np.int16)).view(torch.bfloat16)
            data = floats.to(_TORCH_FLOATS[names[1]]).numpy()
        else:
            data = torch.from_numpy(data).bfloat16().view(torch.int16).numpy().view(np.uint16)
        return interpreter.TensorHandle(data, target.scalar)

    builder.cast_impl = cast_impl


def _widen_bfloat16_in_products(builder: Any) -> None:
    """The interpreter's `tl.dot` would multiply the bits as integers."""
    dot = builder.create_dot

    def widened(tile: Any) -> Any:
        return builder.cast_impl(tile, tl.float32) if tile.dtype.scalar.is_bf16() else tile

    builder.create_dot = lambda left, right, *rest: dot(widened(left), widened(right), *rest)
