"""A regular grid from voxel sizes and a range, in the float32 that kernels compute in."""

import math
import warnings
from array import array
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

_MAX_AXIS_CELLS = 2**24
_MAX_CELLS = 2**62
# With fewer float32 values than this across a cell, rounding visibly moves points between cells.
_FEWEST_STEPS = 64


class VoxelGrid(NamedTuple):
    """Each field is x, y, z."""

    origin: tuple[float, ...]
    cell_size: tuple[float, ...]
    cells: tuple[int, ...]

    def arguments(self) -> tuple[float, ...]:
        """What a C++ kernel's `VoxelGrid` parameter reads."""
        return self.origin + self.cell_size + self.cells


def voxel_grid(
    sizes: Sequence[float],
    bounds: Sequence[float],
    names: tuple[str, str] = ("voxel_sizes", "coor_ranges"),
) -> VoxelGrid:
    """The checked grid. `names` are what the caller's signature calls the two arguments."""
    grid, warning = _voxel_grid(tuple(sizes), tuple(bounds), names)
    if warning:
        warnings.warn(warning, stacklevel=1)
    return grid


# A model passes the same few numbers on every call, and checking them costs more than a tiny op.
@lru_cache(maxsize=64)
def _voxel_grid(
    sizes: tuple[float, ...], bounds: tuple[float, ...], names: tuple[str, str]
) -> tuple[VoxelGrid, str | None]:
    size, bound = _float32(sizes), _float32(bounds)
    if len(size) != 3 or not all(0 < value < math.inf for value in size):
        raise ValueError(f"{names[0]} must be 3 positive, finite numbers, got {list(sizes)}")
    if len(bound) != 6 or not all(-math.inf < bound[i] < bound[i + 3] < math.inf for i in range(3)):
        raise ValueError(
            f"{names[1]} must be 6 finite numbers with min < max on each axis, got {list(bounds)}"
        )
    extents = _float32([bound[axis + 3] - bound[axis] for axis in range(3)])
    ratios = _float32([extents[axis] / size[axis] for axis in range(3)])
    given = f"{names[0]} {list(sizes)} and {names[1]} {list(bounds)}"
    if not all(0.5 <= ratio <= _MAX_AXIS_CELLS for ratio in ratios):
        raise ValueError(f"a grid must have 1 to 2^24 cells an axis, got {ratios} from {given}")
    cells = tuple(math.floor(ratio + 0.5) for ratio in ratios)
    if math.prod(cells) > _MAX_CELLS:
        raise ValueError(f"a grid must have at most 2^62 cells, got {cells} from {given}")
    return VoxelGrid(bound[:3], size, cells), _resolution_warning(size, bound, given)


def _resolution_warning(size: Sequence[float], bound: Sequence[float], given: str) -> str | None:
    for axis, name in enumerate("xyz"):
        farthest = max(abs(bound[axis]), abs(bound[axis + 3]))
        step = math.ulp(farthest) * 2**29  # float32 has 29 fewer bits than Python's float
        if step * _FEWEST_STEPS > size[axis]:
            return (
                f"float32 cannot resolve the grid of {given}: cells are computed in float32, whose "
                f"values near {name} = {farthest:g} are {step:g} apart. Recentre the points and "
                "the range on a nearby origin, before any conversion to float32"
            )
    return None


def _float32(values: Sequence[float]) -> tuple[float, ...]:
    return tuple(array("f", values))
