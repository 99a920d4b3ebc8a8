"""Hard voxelization on CPU; see csrc/hard_number.cpp and csrc/hard_fill.cpp."""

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
    rows = points.new_empty(points.shape[0], dtype=torch.int64)
    point_offsets = voxel_offsets = None
    if cloud_sizes is not None:
        point_offsets = rows.new_tensor([0, *accumulate(cloud_sizes)])
        voxel_offsets = torch.empty_like(point_offsets)
    grid = native_grid(voxel_sizes, coor_ranges, layout)
    shared = (points, point_offsets, *grid, rows, voxel_offsets)
    count = native.call("number_voxels", *shared, max_voxels)
    results = empty_voxels(points, count, max_points, cloud_sizes is not None, mean)
    native.call("fill_voxels", *shared, max_points, *results)
    return *results, rows


def hard_voxelize_backward(grad_rows: Tensor, point_rows: Tensor, counts: Tensor | None) -> Tensor:
    grad_points = grad_rows.new_empty(point_rows.shape[0], grad_rows.shape[1])
    counts = None if counts is None else counts.contiguous()
    grad_rows = native.dense_rows(grad_rows)
    native.call("spread_gradient", grad_rows, point_rows.contiguous(), counts, grad_points)
    return grad_points
