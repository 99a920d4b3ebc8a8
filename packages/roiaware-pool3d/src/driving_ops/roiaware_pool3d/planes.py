"""Points and boxes as the Triton kernels read them."""

import torch
from torch import Tensor

from . import box_kernels
from ._runtime.accelerator.device import device_limits
from ._runtime.accelerator.lanes import tile_lanes
from ._runtime.accelerator.launch import launch
from ._runtime.accelerator.rows import point_planes


def _box_planes(boxes: Tensor) -> Tensor:
    planes = boxes.float().mT
    yaw = planes[..., 6:, :]
    return torch.cat([planes[..., :6, :], yaw.cos(), yaw.sin()], -2).contiguous()


def as_planes(points: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor]:
    """`[B, M, 3]` and `[B, T, 7]` as contiguous float32 `[B, 3, M]` and `[B, 8, T]`.

    A box's yaw is replaced by its cosine and sine. This takes one launch on CUDA.
    """
    limits = device_limits(points.device)
    if limits.kind == "npu":
        # torch takes the sines, since in an NPU's kernel they would be the compiler's polynomial.
        return point_planes(points), _box_planes(boxes)
    batches, point_count, box_count = len(points), points.shape[1], boxes.shape[1]
    planes_of_points = points.new_empty(batches, 3, point_count, dtype=torch.float32)
    planes_of_boxes = boxes.new_empty(batches, 8, box_count, dtype=torch.float32)
    point_strides, box_strides = points.stride(), boxes.stride()
    tiling = tile_lanes(batches, max(point_count, box_count), limits)
    launch(
        box_kernels.planes_kernel,
        tiling.split,
        point_planes=planes_of_points,
        box_planes=planes_of_boxes,
        points=points,
        point_count=point_count,
        point_batch_stride=point_strides[0],
        point_stride=point_strides[1],
        point_column_stride=point_strides[2],
        boxes=boxes,
        box_count=box_count,
        box_batch_stride=box_strides[0],
        box_stride=box_strides[1],
        box_column_stride=box_strides[2],
        tiles=tiling.tiles_per_run,
        LANES=tiling.lanes,
    )
    return planes_of_points, planes_of_boxes
