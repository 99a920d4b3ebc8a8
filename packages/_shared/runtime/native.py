"""Calls into the package's C++ kernels. The other side is common_csrc's entry.h."""

import ctypes
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from struct import Struct

import torch
from torch import Tensor

from .torch_internals import EXTENSION_PATH

_MAX_DIMS = 6
_HEADER = Struct("PPqq")
_DESCRIPTOR_BYTES = 24 + 16 * _MAX_DIMS
_TENSOR = [
    Struct("qqP" + f"{dims}q{8 * (_MAX_DIMS - dims)}x" * 2).pack for dims in range(_MAX_DIMS + 1)
]
_INTEGER = Struct(f"q8xq{16 * _MAX_DIMS}x").pack
_REAL = Struct(f"q8xd{16 * _MAX_DIMS}x").pack
_KINDS = (
    *(None, int, float),
    *(torch.float16, torch.bfloat16, torch.float32, torch.float64),
    *(torch.int32, torch.int64, torch.uint8),
)
_KIND = {kind: code for code, kind in enumerate(_KINDS)}
_NONE = _INTEGER(_KIND[None], 0)
_FAULTS = {-1: ValueError, -2: IndexError, -3: MemoryError, -4: RuntimeError}
_BUILDS = {"AVX2": "avx2", "AVX512": "avx512"}

# Borrowing torch's OpenMP runtime avoids a second thread pool. Without one, kernels run serially.
_OPENMP = [
    ctypes.cast(getattr(ctypes.CDLL(EXTENSION_PATH), name, 0), ctypes.c_void_p).value or 0
    for name in ("GOMP_parallel", "omp_get_thread_num")
]


def _go_serial() -> None:
    """A forked child inherits OpenMP's record of a team but not its threads, and would hang."""
    _OPENMP[:] = 0, 0
    torch.set_num_threads(1)  # for the conversions and copies around the kernels


os.register_at_fork(after_in_child=_go_serial)


@cache
def _library() -> ctypes.CDLL:
    # torch's answer honours ATEN_CPU_CAPABILITY, so that variable picks our build too.
    build = _BUILDS.get(torch.backends.cpu.get_cpu_capability(), "baseline")
    library = ctypes.CDLL(str(Path(__file__).parents[1] / "_lib" / f"kernels_{build}.so"))
    library.driving_ops_last_error.restype = ctypes.c_char_p
    return library


@cache
def _entry(kernel: str) -> Callable[[bytes], int]:
    entry = _library()[f"driving_ops_{kernel}"]
    entry.restype = ctypes.c_int64
    return entry


def call(kernel: str, *arguments: Tensor | float | bytes | None) -> int:
    """Runs the function declared with `DRIVING_OPS_ENTRY(kernel)`, without holding the GIL."""
    result = _entry(kernel)(pack(arguments))
    if result < 0:
        raise _FAULTS[result](_library().driving_ops_last_error().decode())
    return result


def pack(arguments: tuple[Tensor | float | bytes | None, ...]) -> bytes:
    """A `CallHeader` and one descriptor an argument."""
    body = describe(arguments)
    return _HEADER.pack(*_OPENMP, torch.get_num_threads(), len(body) // _DESCRIPTOR_BYTES) + body


def describe(arguments: tuple[Tensor | float | bytes | None, ...]) -> bytes:
    """The arguments' descriptors. A caller may keep those of numbers, and pass them again."""
    packed = []
    for value in arguments:
        if isinstance(value, Tensor):
            dims = value.ndim
            packed.append(
                _TENSOR[dims](
                    _KIND[value.dtype], dims, value.data_ptr(), *value.shape, *value.stride()
                )
            )
        elif value is None:
            packed.append(_NONE)
        elif isinstance(value, int):
            packed.append(_INTEGER(_KIND[int], value))
        else:
            packed.append(value if isinstance(value, bytes) else _REAL(_KIND[float], value))
    return b"".join(packed)


def dense_rows(matrix: Tensor) -> Tensor:
    """`matrix` in a layout that `Tensor::rows` takes, copied only if its rows are not dense."""
    return matrix if matrix.stride(1) == 1 else matrix.contiguous()
