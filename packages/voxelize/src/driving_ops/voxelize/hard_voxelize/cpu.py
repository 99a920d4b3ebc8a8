"""Hard voxelization on CPU; see csrc/hard_*.cpp."""

from array import array
from itertools import accumulate

import torch
from torch import Tensor

from .._runtime import native
from ..arguments import native_grid
from .results import Results, empty_voxels


def hard_voxelize(
    points: Tensor,
    cloud_sizes: list[int] | None,
    voxel_sizes: list[float],
    coor_ranges: list[float],
    layout: str,
    max_points: int,
    max_voxels: int,
    mean: bool,
) -> Results:
    points = native.dense_rows(points)
    places = points.new_empty(2, points.shape[0], dtype=torch.int32)
    point_offsets = voxel_offsets = None
    if cloud_sizes is not None:
        offsets = array("q", accumulate(cloud_sizes, initial=0))
        point_offsets = torch.frombuffer(offsets, dtype=torch.int64)
        voxel_offsets = torch.empty_like(point_offsets)
    grid = native_grid(voxel_sizes, coor_ranges, layout)
    shared = (points, point_offsets, grid, places, voxel_offsets)
    count = native.call("number_voxels", *shared, max_voxels)
    results = empty_voxels(points, count, max_points, cloud_sizes is not None, mean)
    native.call("fill_voxels", *shared, max_points, *results)
    return *results, places


def hard_voxelize_backward(grad: Tensor, places: Tensor) -> Tensor:
    grad_points = grad.new_empty(places.shape[1], grad.shape[2])
    native.call("gather_points", grad.contiguous(), places.contiguous(), grad_points)
    return grad_points
