"""The public `plan_splat`."""

from torch import Tensor

from .._runtime import checks
from .._runtime.checks import Numbers
from .._runtime.voxel_grid import grid_cells
from . import function
from .splat_plan import SplatPlan, sorted_plan


def plan_splat(
    points: Tensor, voxel_size: Numbers, point_cloud_range: Numbers, *, rounding: str = "floor"
) -> SplatPlan:
    """Does the index work of `splat` once, for any number of forward and backward passes.

    The grid has `round((max - min) / size)` cells an axis, and a point's cell is
    `floor((p - min) / size)`. Points outside the grid, NaN or infinite are dropped; one just below
    `max` is in the last cell. float64 points may be in map coordinates.

    Args:
        points: `[B, N, depths, h, w, 3]`, such as `frustum_points` gives.
        voxel_size: a cell's x, y and z extent.
        point_cloud_range: min x, y, z and then max x, y, z.
        rounding: `"trunc"` rounds toward zero instead, so that the first cell of each axis also
            takes points up to a cell below the grid. Lift-Splat-Shoot, BEVDet and BEVFusion
            checkpoints were trained that way.

    Raises:
        ValueError: also if whole cells leave over 1% of an axis's range uncovered.
    """
    checks.tensors(points=points)
    function.truncates(rounding)
    sizes = checks.reals("voxel_size", voxel_size, 3)
    bounds = checks.reals("point_cloud_range", point_cloud_range, 6)
    grid_cells(sizes, bounds, function.GRID_NAMES)
    point_cells, grid = function.locate_points(points, sizes, bounds, rounding)
    return sorted_plan(point_cells, tuple(grid.shape[1:]))
