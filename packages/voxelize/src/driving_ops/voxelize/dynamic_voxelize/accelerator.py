"""The conversions on CUDA and the NPU."""

from torch import Tensor

from .._runtime.accelerator.lanes import launch_lanes
from .._runtime.voxel_grid import voxel_grid
from ..arguments import OnGrid, dense_xyz, is_zyx
from . import function, kernels
from .function import Locate, VoxelToPoint


@function.dynamic_voxelize.on_accelerator
@function.point_to_voxel.on_accelerator
def locate_points(call: Locate) -> Tensor:
    return locate(call.allocate(), call.points, call)


def locate(result: Tensor, points: Tensor, grid: OnGrid) -> Tensor:
    """Fills `result` with the points' coordinates if it is `[N, 3]`, and otherwise their keys."""
    points = dense_xyz(points)
    launch_lanes(
        kernels.locate_kernel,
        points.shape[0],
        result,
        points,
        points.stride(0),
        *voxel_grid(grid.voxel_sizes, grid.coor_ranges).arguments(),
        ZYX=is_zyx(grid.layout),
        KEYS=result.ndim == 1,
    )
    return result


@function.voxel_to_point.on_accelerator
def voxel_to_point(call: VoxelToPoint) -> Tensor:
    coors, keys = call.allocate(), call.voxels.contiguous()
    launch_lanes(kernels.decode_kernel, len(keys), coors, keys, *call.cells())
    return coors
