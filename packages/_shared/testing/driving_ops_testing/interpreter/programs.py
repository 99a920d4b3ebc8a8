"""Runs the programs of a launch in Triton's interpreter."""

import inspect
from collections.abc import Iterable
from typing import Any

import numpy as np
import triton.language as tl
from triton.runtime import interpreter

from ..emulation.state import Launch
from .memory import SPANS

_SCALAR_TYPES = {tl.int32: np.int32, tl.int64: np.int64, tl.float32: np.float32}


def run(launch: Launch, given: dict[str, Any], spans: list[range], order: Iterable[int]) -> None:
    kernel, builder = launch.kernel, interpreter.interpreter_builder
    annotations = inspect.get_annotations(kernel.fn)
    arguments = {name: _argument(given[name], annotations.get(name)) for name in kernel.arg_names}
    SPANS[:] = spans
    builder.set_grid_dim(launch.programs, 1, 1)
    with np.errstate(all="ignore"):
        for program in order:
            builder.set_grid_idx(program, 0, 0)
            kernel.rewrite()(**arguments)


def _argument(value: Any, annotation: Any) -> Any:
    """Types an argument as the compiler would; the interpreter ignores annotations."""
    if annotation is tl.constexpr:
        return value
    dtype = annotation if isinstance(annotation, tl.dtype) else None
    dtype = tl.float32 if dtype is None and isinstance(value, float) else dtype
    if dtype is None:
        return interpreter._implicit_cvt(value)
    handle = interpreter.TensorHandle(np.array([value], _SCALAR_TYPES[dtype]), dtype)
    return tl.tensor(handle, dtype)
