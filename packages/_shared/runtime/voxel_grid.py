"""A regular grid from voxel sizes and a range, in the numbers that kernels compute with."""

import math
import warnings
from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import torch
from torch.compiler import is_compiling

from .origins import ORIGIN_STEP
from .torch_internals import constant_when_compiled

# What the caller's signature calls the voxel sizes and the range.
Names = tuple[str, str]

_NAMES = ("voxel_sizes", "coor_ranges")
_MAX_AXIS_CELLS = 2**24
_MAX_CELLS = 2**62
_MAX_UNCOVERED_SHARE = 0.01
_FLOAT32_EPSILON = 2.0**-23
# With fewer float32 values than this across a cell, rounding visibly moves points between cells.
_FEWEST_STEPS = 64


@dataclass(frozen=True)
class VoxelGrid:
    """Each tuple is x, y, z.

    A point is measured from `origin`, in float64 if it is that. It is kept if it lies from `low` up
    to but not including `end`. Its cell is `floor((p - low) / size)` in float32, or the last cell
    if that rounds up to `cells`.
    """

    origin: tuple[float, ...]  # zero unless the range is far from zero
    low: tuple[float, ...]
    end: tuple[float, ...]  # the one field that is not rounded to float32
    size: tuple[float, ...]
    cells: tuple[int, ...]
    kernel_warning: str | None  # float32 is too coarse for the cells even from `origin`
    input_warning: str | None  # float32 is too coarse for them from zero

    def native_arguments(self) -> tuple[float, ...]:
        """What a C++ kernel's `VoxelGrid` parameter reads."""
        return self.origin + self.low + self.end + self.size + self.cells

    @cached_property
    def kernel_arguments(self) -> dict[str, float]:
        """`low_x` to `cells_z`, for a Triton kernel. See `accelerator/grid_inputs.py`."""
        end = tuple(map(_float32, self.end))
        fields = {"low": self.low, "end": end, "size": self.size, "cells": self.cells}
        return {
            f"{field}_{axis}": value
            for field, values in fields.items()
            for axis, value in zip("xyz", values, strict=True)
        }

    def warn_if_unresolved(self, points_dtype: torch.dtype) -> None:
        if self.input_warning and points_dtype != torch.float64:
            warnings.warn(f"points of {points_dtype} {self.input_warning}", stacklevel=1)
        elif self.kernel_warning:
            warnings.warn(self.kernel_warning, stacklevel=1)


def voxel_grid(sizes: Sequence[float], bounds: Sequence[float], names: Names = _NAMES) -> VoxelGrid:
    """The checked grid, however little of the range it covers, as other libraries build it."""
    return _voxel_grid(tuple(sizes), tuple(bounds), names)


def grid_cells(
    sizes: Sequence[float], bounds: Sequence[float], names: Names = _NAMES
) -> tuple[int, ...]:
    """The cells on each axis, for a public call: a grid that misses part of its range is refused.

    The ops do not refuse it, since stored programs and `compat` must keep their grids.
    """
    if not is_compiling():
        return _covering_cells(names, *sizes, *bounds)
    # `copysign` changes nothing, but makes torch.compile treat the numbers as constants.
    return _constant_cells(*names, *[math.copysign(number, number) for number in (*sizes, *bounds)])


@constant_when_compiled
def _constant_cells(sizes_name: str, bounds_name: str, *numbers: float) -> tuple[int, ...]:
    return _covering_cells((sizes_name, bounds_name), *numbers)


@lru_cache(maxsize=64)
def _covering_cells(names: Names, *numbers: float) -> tuple[int, ...]:
    sizes, bounds = numbers[:3], numbers[3:]
    cells = _voxel_grid(sizes, bounds, names).cells
    for axis, name in enumerate("xyz"):
        low, high, size, count = bounds[axis], bounds[axis + 3], sizes[axis], cells[axis]
        uncovered = round(1 - count * size / (high - low), 6)
        if uncovered > _MAX_UNCOVERED_SHARE:
            raise ValueError(
                f"{names[0]} must give whole cells that cover {names[1]}, got a size of {size:.7g} "
                f"for {name} from {low:.12g} to {high:.12g}. The last cell would end at "
                f"{low + count * size:.12g}, and the points in the other {uncovered:.1%} of the "
                f"range would be dropped. A size of {(high - low) / count:.8g} or "
                f"{(high - low) / (count + 1):.8g} fits"
            )
    return cells


# A model passes the same few numbers on every call, and checking them costs more than a tiny op.
@lru_cache(maxsize=64)
def _voxel_grid(sizes: tuple[float, ...], bounds: tuple[float, ...], names: Names) -> VoxelGrid:
    size = tuple(map(_float32, sizes))
    if len(size) != 3 or not all(0 < value < math.inf for value in size):
        raise ValueError(f"{names[0]} must be 3 positive, finite numbers, got {list(sizes)}")
    is_finite = all(math.isfinite(_float32(bound)) for bound in bounds)
    if len(bounds) != 6 or not is_finite or any(bounds[i] >= bounds[i + 3] for i in range(3)):
        raise ValueError(
            f"{names[1]} must be 6 finite numbers with min < max on each axis, got {list(bounds)}"
        )
    given = f"{names[0]} {list(sizes)} and {names[1]} {list(bounds)}"
    origin = tuple(map(_origin, bounds[:3], bounds[3:]))
    local = [bound - origin[index % 3] for index, bound in enumerate(bounds)]
    cells = _count_cells(size, local, given)
    kernel_warning = input_warning = None
    if spacing := _coarse_spacing(size, local):
        kernel_warning = (
            f"float32 cannot resolve the grid of {given}: cells are computed in float32, whose "
            f"values are {spacing}. Use larger cells, or a smaller range around zero"
        )
    elif spacing := _coarse_spacing(size, bounds):
        input_warning = (
            f"cannot resolve the grid of {given}: their values are at least {spacing}. Recentre "
            "the points and the range before converting them, or keep the points in float64"
        )
    return VoxelGrid(
        origin=origin,
        low=tuple(map(_float32, local[:3])),
        end=tuple(map(_end, local[:3], local[3:], sizes, cells)),
        size=size,
        cells=cells,
        kernel_warning=kernel_warning,
        input_warning=input_warning,
    )


def _origin(low: float, high: float) -> float:
    """A multiple of `ORIGIN_STEP` beside the range. float32 points can subtract it exactly."""
    nearest_to_zero = min(max(low, 0), high)
    return _float32(round(nearest_to_zero / ORIGIN_STEP) * ORIGIN_STEP)


def _count_cells(size: Sequence[float], bounds: Sequence[float], given: str) -> tuple[int, ...]:
    extents = [_float32(_float32(bounds[axis + 3]) - _float32(bounds[axis])) for axis in range(3)]
    ratios = tuple(_float32(extents[axis] / size[axis]) for axis in range(3))
    if not all(0.5 <= ratio <= _MAX_AXIS_CELLS for ratio in ratios):
        raise ValueError(f"a grid must have 1 to 2^24 cells an axis, got {ratios} from {given}")
    cells = tuple(math.floor(ratio + 0.5) for ratio in ratios)
    if math.prod(cells) > _MAX_CELLS:
        raise ValueError(f"a grid must have at most 2^62 cells, got {cells} from {given}")
    return cells


def _end(low: float, high: float, size: float, cells: int) -> float:
    """Where an axis's last cell ends: at `high`, if only rounding to float32 sets the two apart."""
    end = low + cells * size
    rounding = _FLOAT32_EPSILON * (abs(low) + abs(high) + (high - low))
    return high if abs(end - high) <= rounding else end


def _coarse_spacing(size: Sequence[float], bounds: Sequence[float]) -> str | None:
    """How far apart float32 values are, on the first axis where a cell holds too few of them."""
    for axis, name in enumerate("xyz"):
        farthest = max(abs(bounds[axis]), abs(bounds[axis + 3]))
        step = math.ulp(farthest) * 2**29  # float32 has 29 fewer bits than Python's float
        if step * _FEWEST_STEPS > size[axis]:
            return f"{step:g} apart at the far end of {name}"
    return None


def _float32(value: float) -> float:
    return array("f", [value])[0]
