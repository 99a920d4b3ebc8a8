"""The points-in-boxes tests on CUDA and the NPU."""

from typing import Any

import torch
from torch import Tensor

from .._runtime.accelerator.device import device_limits
from .._runtime.accelerator.launch import launch
from ..boxes import box_planes, origin_level, point_planes
from ..tiling import tile_pairs


def first_box(points: Tensor, boxes: Tensor, z_origin: str) -> Tensor:
    from . import kernels

    return _mark(kernels.first_box_kernel, points, boxes, z_origin)


def all_boxes(points: Tensor, boxes: Tensor, z_origin: str) -> Tensor:
    from . import kernels

    return _mark(kernels.all_boxes_kernel, points, boxes, z_origin, boxes.shape[1])


def _mark(kernel: Any, points: Tensor, boxes: Tensor, z_origin: str, *per_point: int) -> Tensor:
    batches, point_count, box_count = points.shape[0], points.shape[1], boxes.shape[1]
    out = points.new_empty((batches, point_count, *per_point), dtype=torch.int32)
    limits = device_limits(points.device)
    tiling = tile_pairs(batches, point_count, box_count, limits, whole_rows=not per_point)
    launch(
        kernel,
        tiling.split,
        out,
        point_planes(points),
        box_planes(boxes),
        point_count,
        box_count,
        origin_level(z_origin),
        tiling.point_tiles,
        tiling.box_tasks,
        POINTS=tiling.tile_points,
        BOXES=tiling.tile_boxes,
    )
    return out
