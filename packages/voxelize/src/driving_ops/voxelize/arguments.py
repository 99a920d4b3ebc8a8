"""Internal: the arguments that this package's ops have in common."""

from functools import lru_cache

from torch import Tensor

from ._runtime import checks, native
from ._runtime.checks import Numbers
from ._runtime.voxel_grid import VoxelGrid, grid_cells, voxel_grid

_IS_ZYX = {"XYZ": False, "ZYX": True}


class OnGrid:
    """For the `Call` of an op that takes a grid and the order of its axes."""

    voxel_sizes: list[float]
    coor_ranges: list[float]
    layout: str

    def grid(self) -> VoxelGrid:
        return voxel_grid(self.voxel_sizes, self.coor_ranges)

    def cells(self) -> tuple[int, ...]:
        """The checked grid's cells on each axis, in `layout` order."""
        cells = self.grid().cells
        return cells[::-1] if is_zyx(self.layout) else cells

    def check_points_on_grid(self, points: Tensor) -> None:
        check_points("points", points)
        is_zyx(self.layout)
        self.grid().warn_if_unresolved(points.dtype)

    def native_grid(self) -> bytes:
        """What a C++ kernel's `OrderedGrid` parameter reads."""
        return _native_grid(self.layout, *self.voxel_sizes, *self.coor_ranges)


# Packing these numbers on every call would be a noticeable part of a small one.
@lru_cache(maxsize=64)
def _native_grid(layout: str, *numbers: float) -> bytes:
    grid = voxel_grid(numbers[:3], numbers[3:])
    return native.describe((*grid.native_arguments(), is_zyx(layout)))


def is_zyx(layout: str) -> bool:
    return checks.choice("layout", layout, _IS_ZYX)


def schema_grid(
    voxel_sizes: Numbers, coor_ranges: Numbers, layout: str
) -> tuple[list[float], list[float], str]:
    """A public call's grid and layout, checked, and in the types that the op schemas take."""
    is_zyx(layout)
    sizes = checks.reals("voxel_sizes", voxel_sizes, 3)
    bounds = checks.reals("coor_ranges", coor_ranges, 6)
    grid_cells(sizes, bounds)
    return sizes, bounds, layout


def check_points(name: str, points: Tensor) -> None:
    checks.feature_dtype(name, points)
    shape = points.shape
    if len(shape) != 2 or checks.known_true(shape[1] < 3):
        raise ValueError(f"{name} must have shape [N, F] with F >= 3, got {list(shape)}")
    checks.fits_int32("the number of points", shape[0])


def check_keys(voxels: Tensor) -> None:
    checks.index_dtype("voxels", voxels)
    checks.shapes(("voxels", voxels, ("N",)))
    checks.fits_int32("the length of voxels", voxels.shape[0])


def x_column(layout: str) -> int:
    """Where x is in `coors` that begin with a batch index; y is in column 2 in either layout."""
    return 3 if is_zyx(layout) else 1


def dense_xyz(points: Tensor) -> Tensor:
    """`points` with each x, y, z side by side; their rows may lie apart."""
    return points if points.stride(1) == 1 else points[:, :3].contiguous()
