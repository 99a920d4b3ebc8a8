"""The conversions between points, cells and keys on CUDA and the NPU."""

from torch import Tensor

from .._runtime.accelerator.grid_inputs import grid_inputs
from .._runtime.accelerator.lanes import launch_lanes
from ..arguments import OnGrid, dense_xyz, is_zyx
from . import function, kernels
from .function import Locate, VoxelToPoint


@function.dynamic_voxelize.on_accelerator
@function.point_to_voxel.on_accelerator
def locate_points(call: Locate) -> Tensor:
    return locate(call.allocate(), call.points, call)


def locate(result: Tensor, points: Tensor, call: OnGrid) -> Tensor:
    """Fills `result` with the points' coordinates if it is `[N, 3]`, and otherwise their keys."""
    points, grid = grid_inputs(points, call.grid())
    points = dense_xyz(points)
    launch_lanes(
        kernels.locate_kernel,
        points.shape[0],
        result=result,
        points=points,
        stride=points.stride(0),
        **grid,
        ZYX=is_zyx(call.layout),
        KEYS=result.ndim == 1,
    )
    return result


@function.voxel_to_point.on_accelerator
def voxel_to_point(call: VoxelToPoint) -> Tensor:
    coors, keys = call.allocate(), call.voxels.contiguous()
    launch_lanes(kernels.decode_kernel, len(keys), coors=coors, keys=keys, **cell_arguments(call))
    return coors


def cell_arguments(call: OnGrid) -> dict[str, int]:
    """For a kernel that turns keys into cells: the grid's cells on each axis, in layout order."""
    cells_a, cells_b, cells_c = call.cells()
    return {"cells_a": cells_a, "cells_b": cells_b, "cells_c": cells_c}
