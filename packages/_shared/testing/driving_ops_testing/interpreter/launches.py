"""Runs a launch's programs first to last and last to first, and requires the same memory."""

import inspect
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch
import triton.language as tl
from torch import Tensor
from triton.runtime import interpreter

from .compiler import Pointer
from .memory import ACCESSES
from .state import STATE, Launch, active_chip

_SCALAR_TYPES = {tl.int32: np.int32, tl.int64: np.int64, tl.float32: np.float32}


def install() -> None:
    def with_grid(kernel: Any, grid: tuple[int]) -> Callable[..., None]:
        def start(*args: Any, **named: Any) -> None:
            # The bookkeeping's own torch calls are no part of the op.
            with torch._C.DisableTorchFunction():
                _launch(kernel, *grid, dict(zip(kernel.arg_names, args, strict=False)) | named)

        return start

    interpreter.InterpretedFunction.__getitem__ = with_grid


def _launch(kernel: Any, programs: int, given: dict[str, Any]) -> None:
    tensors = {name: value for name, value in given.items() if isinstance(value, Tensor)}
    chip = active_chip()
    if chip.kind == "npu":
        assert programs <= chip.cores, f"{programs} programs on {chip.cores} vector cores"
        assert all(t.dtype != torch.float64 for t in tensors.values()), "an NPU has no float64"
    if STATE.log is not None:
        pointers = {name: Pointer(t.dtype, t.data_ptr() % 16) for name, t in tensors.items()}
        STATE.log.launches.append(Launch(kernel, programs, given | pointers))
    if STATE.dry_run:
        return

    annotations = inspect.get_annotations(kernel.fn)
    arguments = {name: _argument(given[name], annotations.get(name)) for name in kernel.arg_names}
    memory = {name: _whole_storage(tensor) for name, tensor in tensors.items()}
    ACCESSES.spans = [range(m.data_ptr(), m.data_ptr() + m.nbytes) for m in memory.values()]
    ACCESSES.float_atomics = False
    if programs == 1:
        _run(kernel, arguments, programs, [0])
    else:
        _run_in_both_orders(kernel, arguments, programs, memory)
    if ACCESSES.float_atomics:
        assert not torch.are_deterministic_algorithms_enabled(), "float atomics were used"


def _run_in_both_orders(
    kernel: Any, arguments: dict[str, Any], programs: int, memory: dict[str, Tensor]
) -> None:
    before = {name: storage.clone() for name, storage in memory.items()}
    _run(kernel, arguments, programs, reversed(range(programs)))
    backwards = {name: storage.clone() for name, storage in memory.items()}
    for name, storage in memory.items():
        storage.copy_(before[name])
    _run(kernel, arguments, programs, range(programs))
    for name, storage in memory.items():
        message = f"`{name}` of {kernel.fn.__name__} depends on the order of its programs"
        if ACCESSES.float_atomics:
            torch.testing.assert_close(storage, backwards[name], equal_nan=True, msg=message)
        else:
            same_bits = torch.equal(storage.view(torch.uint8), backwards[name].view(torch.uint8))
            assert same_bits, message


def _run(kernel: Any, arguments: dict[str, Any], programs: int, order: Iterable[int]) -> None:
    builder = interpreter.interpreter_builder
    builder.set_grid_dim(programs, 1, 1)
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


def _whole_storage(tensor: Tensor) -> Tensor:
    return torch.empty(0, dtype=tensor.dtype).set_(tensor.untyped_storage())
