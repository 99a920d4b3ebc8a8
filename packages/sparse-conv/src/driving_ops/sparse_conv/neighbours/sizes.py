"""The sizes that describe a kernel on a grid: reading them as users give them, and their rules."""

import math
from collections.abc import Sequence
from typing import Any, SupportsIndex

import torch
from torch import Tensor

from .._runtime import checks
from ..tables import MAX_TAPS

# One integer for all axes, or one for each.
Sizes = SupportsIndex | checks.Numbers

# A site is packed into one signed 64-bit key.
MAX_CELLS = 2**62


def count_axes(coors: Tensor, name: str = "coors") -> int:
    checks.index_dtype(name, coors)
    axes = int(coors.shape[1]) - 1 if coors.ndim == 2 else None
    if axes not in (2, 3):
        raise ValueError(f"{name} must have shape [N, 3] or [N, 4], got {list(coors.shape)}")
    checks.fits_int32(f"the rows of {name}", coors.shape[0])
    return axes


def per_axis(name: str, sizes: Any, axes: int) -> list[int]:
    if isinstance(sizes, (int, torch.SymInt)) or getattr(sizes, "ndim", None) == 0:
        return [checks.integer(name, sizes)] * axes
    return checks.integers(name, sizes, axes)


def check_sizes(name: str, sizes: Sequence[int], axes: int, least: int = 1) -> None:
    if len(sizes) != axes:
        raise ValueError(f"{name} must have {axes} entries, got {len(sizes)}: {list(sizes)}")
    for size in sizes:
        checks.at_least(name, size, least)
        checks.fits_int32(name, size)


def check_grid(name: str, shape: Sequence[int], axes: int) -> None:
    check_sizes(name, shape, axes)
    if checks.known_true(math.prod(shape) > MAX_CELLS):
        raise ValueError(f"{name} must have at most 2^62 cells, got {list(shape)}")


def check_kernel(kernel_size: Sequence[int], dilation: Sequence[int], axes: int) -> None:
    check_sizes("kernel_size", kernel_size, axes)
    check_sizes("dilation", dilation, axes)
    if checks.known_true(math.prod(kernel_size) > MAX_TAPS):
        raise ValueError(f"kernel_size must have at most {MAX_TAPS} taps, got {list(kernel_size)}")
    for size, step in zip(kernel_size, dilation, strict=True):
        checks.fits_int32("the span of kernel_size with dilation", (size - 1) * step + 1)


def output_grid(
    shape: Sequence[int],
    kernel_size: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    transposed: bool,
    output_padding: Sequence[int] = (0, 0, 0),
) -> list[int]:
    """As torch's dense convolutions have it."""
    check_sizes("stride", stride, len(shape))
    grid = []
    for axis, cells in enumerate(shape):
        span = (kernel_size[axis] - 1) * dilation[axis] + 1
        if transposed:
            grid.append(
                (cells - 1) * stride[axis] + span - 2 * padding[axis] + output_padding[axis]
            )
        else:
            grid.append((cells + 2 * padding[axis] - span) // stride[axis] + 1)
        if checks.known_true(grid[-1] < 1) and checks.known_true(cells >= 1):
            raise ValueError(
                f"shape must leave an output cell on every axis, got {list(shape)} with "
                f"kernel_size {list(kernel_size)}, padding {list(padding)} and dilation "
                f"{list(dilation)}"
            )
    return grid
