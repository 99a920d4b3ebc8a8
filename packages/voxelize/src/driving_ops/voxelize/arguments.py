"""Internal: the arguments that this package's ops have in common."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Protocol

from torch import Tensor

from ._runtime import checks, native
from ._runtime.voxel_grid import voxel_grid

_IS_ZYX = {"XYZ": False, "ZYX": True}


class _Array(Protocol):
    def tolist(self) -> Any: ...


# A list, tuple, NumPy array or tensor.
Numbers = Sequence[Any] | _Array
# Voxel sizes, ranges and layout, as the op schemas take them.
Grid = tuple[list[float], list[float], str]


def is_zyx(layout: str) -> bool:
    return checks.choice("layout", layout, _IS_ZYX)


def schema_grid(voxel_sizes: Numbers, coor_ranges: Numbers, layout: str) -> Grid:
    is_zyx(layout)
    sizes = checks.reals("voxel_sizes", voxel_sizes, 3)
    return sizes, checks.reals("coor_ranges", coor_ranges, 6), layout


def native_grid(sizes: list[float], ranges: list[float], layout: str) -> bytes:
    """What a C++ kernel's `OrderedGrid` parameter reads."""
    return _native_grid(layout, *sizes, *ranges)


# Packing these ten numbers is a tenth of a small call.
@lru_cache(maxsize=64)
def _native_grid(layout: str, *numbers: float) -> bytes:
    return native.describe((*voxel_grid(numbers[:3], numbers[3:]).arguments(), _IS_ZYX[layout]))


def layout_cells(sizes: list[float], ranges: list[float], layout: str) -> tuple[int, ...]:
    """The checked grid's cells an axis, in `layout` order."""
    cells = voxel_grid(sizes, ranges).cells
    return cells[::-1] if is_zyx(layout) else cells


def check_points(name: str, points: Tensor) -> None:
    checks.features(name, points)
    shape = points.shape
    if len(shape) != 2 or checks.certainly(shape[1] < 3):
        raise ValueError(f"{name} must have shape [N, F] with F >= 3, got {list(shape)}")
    checks.countable("the number of points", shape[0])


def check_keys(voxels: Tensor) -> None:
    checks.indices("voxels", voxels)
    checks.shapes(("voxels", voxels, ("N",)))
    checks.countable("the length of voxels", voxels.shape[0])


def x_column(layout: str) -> int:
    """Where x is in `coors` that begin with a batch index; y is in column 2 in either layout."""
    return 3 if _IS_ZYX[layout] else 1


def dense_xyz(points: Tensor) -> Tensor:
    """`points` with each x, y, z side by side; their rows may lie apart."""
    return points if points.stride(1) == 1 else points[:, :3].contiguous()
