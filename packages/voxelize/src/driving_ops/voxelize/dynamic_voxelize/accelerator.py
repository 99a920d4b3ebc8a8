"""The conversions between points, cells and keys on CUDA and the NPU."""

import math

from torch import Tensor

from .._runtime.accelerator.grid_inputs import grid_inputs
from .._runtime.accelerator.lanes import launch_lanes
from .._runtime.accelerator.sorting import kernel_index
from ..arguments import OnGrid, is_zyx
from ..npu import on_npu
from . import function, kernels
from .function import Locate, VoxelToPoint


@function.dynamic_voxelize.on_accelerator
@function.point_to_voxel.on_accelerator
def locate_points(call: Locate) -> Tensor:
    return locate(call.allocate(), call.points, call)


def locate(result: Tensor, points: Tensor, call: OnGrid) -> Tensor:
    """Fills `result` with the points' coordinates if it is `[N, 3]`, and otherwise their keys."""
    grid = call.grid()
    points, grid_arguments = grid_inputs(points, grid)
    stride, column_stride = points.stride()
    if column_stride != 1 or stride < 3:
        points, stride = points[:, :3].contiguous(), 3
    launch_lanes(
        kernels.locate_kernel,
        points.shape[0],
        result=result,
        points=points,
        stride=stride,
        **grid_arguments,
        ZYX=is_zyx(call.layout),
        KEY_BITS=key_bits(grid.cells) if result.ndim == 1 else 0,
        NPU=on_npu(points),
    )
    return result


@function.voxel_to_point.on_accelerator
def voxel_to_point(call: VoxelToPoint) -> Tensor:
    coors, cells = call.allocate(), call.cells()
    if key_bits(cells) == 32:
        keys = kernel_index(call.voxels, math.prod(cells))
    else:
        keys = call.voxels.contiguous()
    launch_lanes(
        kernels.decode_kernel,
        keys.shape[0],
        coors=coors,
        keys=keys,
        **cell_arguments(cells),
        NPU=on_npu(keys),
    )
    return coors


def key_bits(cells: tuple[int, ...]) -> int:
    """The width of the integers that hold a grid's keys. The NPU has no vectors of 64."""
    return 32 if math.prod(cells) < 2**31 else 64


def cell_arguments(cells: tuple[int, ...]) -> dict[str, int]:
    """For a kernel that turns keys into cells: the grid's cells on each axis, in layout order."""
    cells_a, cells_b, cells_c = cells
    return {"cells_a": cells_a, "cells_b": cells_b, "cells_c": cells_c}
