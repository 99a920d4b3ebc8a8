"""The public conversions between points, cells and keys."""

import math

from torch import Tensor

from .._runtime import checks
from .._runtime.checks import Numbers
from .._runtime.torch_internals import constant_when_compiled
from .._runtime.voxel_grid import voxel_grid
from ..arguments import schema_grid
from . import function


def grid_size(voxel_sizes: Numbers, coor_ranges: Numbers) -> tuple[int, int, int]:
    """The cells on each axis, `(nx, ny, nz)`: `(max - min) / size` in float32, halves rounded up.

    Args:
        voxel_sizes: a voxel's x, y and z extent, each positive.
        coor_ranges: min x, y, z and then max x, y, z, with min < max.

    Raises:
        ValueError: also if an axis has no cell or more than 2^24, or the grid more than 2^62.
    """
    sizes, ranges, _ = schema_grid(voxel_sizes, coor_ranges, "XYZ")
    # `copysign` changes nothing, but makes torch.compile treat the numbers as constants.
    nx, ny, nz = _cells(*[math.copysign(number, number) for number in sizes + ranges])
    return nx, ny, nz


@constant_when_compiled
def _cells(*numbers: float) -> tuple[int, ...]:
    return voxel_grid(numbers[:3], numbers[3:]).cells


def dynamic_voxelize(
    points: Tensor, voxel_sizes: Numbers, coor_ranges: Numbers, layout: str = "XYZ"
) -> Tensor:
    """Each point's cell, `floor((p - min) / size)` in float32, as int32 `[N, 3]`.

    A point whose cell is outside the grid, or that is NaN or infinite, gets `(-1, -1, -1)`.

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
