"""The decorator for kernels, and the device functions that nearly all of them use."""

from collections.abc import Callable
from typing import Any

import triton
import triton.language as tl

_FOR_ASCEND = tl.constexpr("ascend" in triton.backends.backends)


def jit(function: Callable[..., Any]) -> Any:
    """`triton.jit`, except that the value of a `tl.int32` or `tl.int64` never causes a recompile.

    Triton would otherwise compile again whenever a size is 1, or is a multiple of 16.
    """
    sizes = [
        name
        for name, annotation in function.__annotations__.items()
        if annotation is tl.int32 or annotation is tl.int64
    ]
    return triton.jit(function, do_not_specialize=sizes)


@jit
def program_tasks(tasks: tl.tensor, tasks_per_program: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    """This program's first task and the one after its last."""
    first = tl.program_id(0) * tasks_per_program
    return first, first + tl.minimum(tasks_per_program, tasks - first)


@jit
def program_count(tasks: tl.tensor, tasks_per_program: tl.tensor) -> tl.tensor:
    """The stride between one program's tasks, where programs take them in turns."""
    return (tasks - 1) // tasks_per_program + 1


@jit
def locate_tile(
    task: tl.tensor,
    row_tiles: tl.tensor,
    channel_tiles: tl.tensor,
    ROWS: tl.constexpr,
    CHANNELS: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """The batch, first row and first channel of a `RowTiling`'s task, as 64-bit scalars."""
    row_tile = tl.cast(task, tl.int32) // channel_tiles
    channel_tile = tl.cast(task, tl.int32) % channel_tiles
    return (
        (row_tile // row_tiles).to(tl.int64),
        (row_tile % row_tiles).to(tl.int64) * ROWS,
        channel_tile.to(tl.int64) * CHANNELS,
    )


@jit
def lanes_left(first: tl.tensor, end: tl.tensor, LANES: tl.constexpr) -> tl.tensor:
    """Which of `first + arange(LANES)` lie before `end`, without a 64-bit vector."""
    return tl.arange(0, LANES) < tl.minimum(end - first, LANES).to(tl.int32)


@jit
def load_padded(pointers: tl.tensor, present: tl.tensor, other: tl.constexpr) -> tl.tensor:
    """A masked load for consecutive integers that may be int64.

    An NPU pads those on its vector pipe, and its compiler lets scalar code read them too soon.
    """
    values = tl.load(pointers, mask=present, other=other)
    if _FOR_ASCEND and values.dtype == tl.int64:
        tl.debug_barrier()
    return values


@jit
def aligned(channels: tl.tensor, ALIGNMENT: tl.constexpr) -> tl.tensor:
    """`channels`, now known to the compiler as a multiple of a `RowTiling`'s alignment."""
    return channels // ALIGNMENT * ALIGNMENT


@jit
def quotient(dividend: tl.tensor, divisor: tl.tensor) -> tl.tensor:
    """`dividend // divisor` for a vector that is not negative, and a positive divisor.

    Huawei's compiler does an int32 vector's `//` in float32, which is wrong past 2**24.
    """
    if _FOR_ASCEND and dividend.dtype == tl.int32:
        result = _at_most_quotient(dividend, divisor)
        result += _at_most_quotient(dividend - result * divisor, divisor)
        # At most one is missing now. A comparison would be scalar code.
        result += tl.minimum(tl.maximum(dividend - result * divisor - divisor + 1, 0), 1)
    else:
        result = dividend // divisor
    return result


@jit
def _at_most_quotient(dividend: tl.tensor, divisor: tl.tensor) -> tl.tensor:
    """Short by a few parts in a million, however the division rounds."""
    return (dividend.to(tl.float32) / tl.cast(divisor, tl.float32) * 0.999999).to(tl.int32)


@jit
def widen(values: tl.tensor) -> tl.tensor:
    """Floats in the dtype that sums accumulate in: float32, or float64 if they are that."""
    if values.dtype != tl.float64:
        values = values.to(tl.float32)
    return values


@jit
def divide(dividend: tl.tensor, divisor: tl.tensor) -> tl.tensor:
    """Correctly rounded division of widened floats; CUDA's `/` is approximate in float32."""
    divisor = divisor.to(dividend.dtype)
    if dividend.dtype == tl.float64:  # noqa: SIM108
        result = dividend / divisor
    else:
        result = tl.div_rn(dividend, divisor)
    return result
