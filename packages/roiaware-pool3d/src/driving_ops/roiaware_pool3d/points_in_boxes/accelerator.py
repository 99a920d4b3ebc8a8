"""The points-in-boxes tests on CUDA and the NPU."""

from torch import Tensor

from .._runtime.accelerator.device import device_limits
from .._runtime.accelerator.launch import launch
from .._runtime.z_origin import origin_level
from ..planes import as_planes
from ..recentring import recentred_scene
from ..tiling import tile_pairs
from . import function, kernels
from .function import PointsInBoxes


@function.first_box.on_accelerator
@function.all_boxes.on_accelerator
def points_in_boxes(call: PointsInBoxes) -> Tensor:
    result, points, boxes = call.allocate(), call.points, call.boxes
    if result.numel() == 0:
        return result
    batches, point_count, box_count = points.shape[0], points.shape[1], boxes.shape[1]
    first_only, limits = result.ndim == 2, device_limits(points.device)
    tiling = tile_pairs(batches, point_count, box_count, limits, whole_rows=first_only)
    point_planes, box_planes = as_planes(*recentred_scene(points, boxes))
    launch(
        kernels.first_box_kernel if first_only else kernels.all_boxes_kernel,
        tiling.split,
        result=result,
        points=point_planes,
        boxes=box_planes,
        point_count=point_count,
        box_count=box_count,
        origin_level=origin_level(call.z_origin),
        point_tiles=tiling.point_tiles,
        box_tasks=tiling.box_tasks,
        POINTS=tiling.tile_points,
        BOXES=tiling.tile_boxes,
    )
    return result
