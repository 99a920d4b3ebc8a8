"""The decorator for kernels, and the device functions that nearly all of them use."""

from collections.abc import Callable
from typing import Any

import triton
import triton.language as tl

from .kernel_types import Pointers, Scalar, Tile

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
def program_tasks(tasks: Scalar, tasks_per_program: Scalar) -> tuple[Scalar, Scalar]:
    """This program's first task and the one after its last."""
    first = tl.program_id(0) * tasks_per_program
    return first, first + tl.minimum(tasks_per_program, tasks - first)


@jit
def program_count(tasks: Scalar, tasks_per_program: Scalar) -> Scalar:
    """How many programs were launched: the stride between a program's tasks if they alternate."""
    return (tasks - 1) // tasks_per_program + 1


@jit
def locate_tile(
    task: Scalar,
    row_tiles: Scalar,
    channel_tiles: Scalar,
    ROWS: tl.constexpr,
    CHANNELS: tl.constexpr,
) -> tuple[Scalar, Scalar, Scalar]:
    """The batch, first row and first channel of a `RowTiling`'s task, as 64-bit scalars."""
    row_tile = tl.cast(task, tl.int32) // channel_tiles
    channel_tile = tl.cast(task, tl.int32) % channel_tiles
    return (
        (row_tile // row_tiles).to(tl.int64),
        (row_tile % row_tiles).to(tl.int64) * ROWS,
        channel_tile.to(tl.int64) * CHANNELS,
    )


@jit
def lanes_left(first: Scalar, end: Scalar, LANES: tl.constexpr) -> Tile:
    """Which of `first + arange(LANES)` lie before `end`, without a 64-bit vector."""
    return tl.arange(0, LANES) < tl.minimum(end - first, LANES).to(tl.int32)


@jit
def load_padded(pointers: Pointers, present: Tile, other: tl.constexpr) -> Tile:
    """A masked load for consecutive integers that may be int64.

    An NPU writes `other` into masked int64 lanes with a vector instruction, and its compiler does
    not make scalar code wait for that instruction. The barrier does.
    """
    values = tl.load(pointers, mask=present, other=other)
    if _FOR_ASCEND and values.dtype == tl.int64:
        tl.debug_barrier()
    return values


@jit
def aligned(channels: Scalar, ALIGNMENT: tl.constexpr) -> Scalar:
    """Tells the compiler that `channels` is a multiple of `ALIGNMENT`, so it can widen accesses."""
    return channels // ALIGNMENT * ALIGNMENT


@jit
def quotient(dividend: Tile, divisor: Scalar) -> Tile:
    """`dividend // divisor`, where no dividend is negative and the divisor is positive.

    Huawei's compiler does an int32 vector's `//` in float32, which is wrong past 2**24. There the
    quotient is estimated from below, and the estimate is then corrected by its remainder.
    """
    if _FOR_ASCEND and dividend.dtype == tl.int32:
        result = _low_estimate(dividend, divisor)
        result += _low_estimate(dividend - result * divisor, divisor)
        # Adds 1 if the remainder still reaches the divisor. A comparison would be scalar code.
        result += tl.minimum(tl.maximum(dividend - result * divisor - divisor + 1, 0), 1)
    else:
        result = dividend // divisor
    return result


@jit
def _low_estimate(dividend: Tile, divisor: Scalar) -> Tile:
    """An estimate up to a few millionths too low, and never too high however floats round."""
    return (dividend.to(tl.float32) / tl.cast(divisor, tl.float32) * 0.999999).to(tl.int32)


@jit
def widen(values: Tile) -> Tile:
    """Floats in the dtype that sums accumulate in, as `sum_dtype` gives it on the host."""
    if values.dtype != tl.float64:
        values = values.to(tl.float32)
    return values


@jit
def divide(dividend: Tile, divisor: Tile) -> Tile:
    """Correctly rounded division of widened floats; CUDA's `/` is approximate in float32."""
    divisor = divisor.to(dividend.dtype)
    if dividend.dtype == tl.float64:  # noqa: SIM108
        result = dividend / divisor
    else:
        result = tl.div_rn(dividend, divisor)
    return result
