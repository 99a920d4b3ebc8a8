"""The public conversions between points, cells and keys."""

from torch import Tensor

from .._runtime import checks
from .._runtime.checks import Numbers
from .._runtime.voxel_grid import grid_cells
from ..arguments import schema_grid
from . import function


def grid_size(voxel_sizes: Numbers, coor_ranges: Numbers) -> tuple[int, int, int]:
    """The cells on each axis, `(nx, ny, nz)`: `(max - min) / size`, with halves rounded up.

    Args:
        voxel_sizes: a voxel's x, y and z extent, each positive.
        coor_ranges: min x, y, z and then max x, y, z, with min < max.

    Raises:
        ValueError: also if the cells leave over 1% of an axis's range uncovered, if an axis has no
            cell or more than 2^24, or if the grid has more than 2^62.
    """
    sizes = checks.reals("voxel_sizes", voxel_sizes, 3)
    nx, ny, nz = grid_cells(sizes, checks.reals("coor_ranges", coor_ranges, 6))
    return nx, ny, nz


def dynamic_voxelize(
    points: Tensor, voxel_sizes: Numbers, coor_ranges: Numbers, layout: str = "XYZ"
) -> Tensor:
    """Each point's cell, `floor((p - min) / size)`, as int32 `[N, 3]`.

    A point that is outside the grid, NaN or infinite gets `(-1, -1, -1)`. The grid includes `min`
    and every value below `max`. float64 points may be in map coordinates.

    Args:
        points: `[N, F]` floats whose first three columns are x, y, z.
        voxel_sizes, coor_ranges: as for `grid_size`; in x, y, z order whatever the layout.
        layout: `"XYZ"` or `"ZYX"`, the order of the result's columns.
    """
    checks.tensors(points=points)
    return function.dynamic_voxelize(points, *schema_grid(voxel_sizes, coor_ranges, layout))


def point_to_voxel(
    points: Tensor, voxel_sizes: Numbers, coor_ranges: Numbers, layout: str = "XYZ"
) -> Tensor:
    """Each point's cell as one int64 key, `[N]`; -1 for a point that `dynamic_voxelize` drops.

    The key is `(x * ny + y) * nz + z` for `"XYZ"` and `(z * ny + y) * nx + x` for `"ZYX"`.
    """
    checks.tensors(points=points)
    return function.point_to_voxel(points, *schema_grid(voxel_sizes, coor_ranges, layout))


def voxel_to_point(
    voxels: Tensor, voxel_sizes: Numbers, coor_ranges: Numbers, layout: str = "XYZ"
) -> Tensor:
    """The cells, int32 `[M, 3]` in `layout` order, of `point_to_voxel`'s int32 or int64 keys `[M]`.

    A key outside the grid gives `(-1, -1, -1)`.
    """
    checks.tensors(voxels=voxels)
    return function.voxel_to_point(voxels, *schema_grid(voxel_sizes, coor_ranges, layout))
