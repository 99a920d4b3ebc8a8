"""Points and boxes as the Triton kernels read them."""

import torch
from torch import Tensor

from . import box_kernels
from ._runtime.accelerator.device import device_limits
from ._runtime.accelerator.lanes import tile_lanes
from ._runtime.accelerator.launch import launch
from ._runtime.accelerator.rows import point_planes


def box_planes(boxes: Tensor) -> Tensor:
    """`[..., T, 7]` as float32 `[..., 8, T]`, with the yaw replaced by its cosine and sine."""
    planes = boxes.float().mT
    yaw = planes[..., 6:, :]
    return torch.cat([planes[..., :6, :], yaw.cos(), yaw.sin()], -2).contiguous()


def as_planes(points: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor]:
    """`point_planes` of `[B, M, 3]` and `box_planes` of `[B, T, 7]`, in one launch on CUDA."""
    limits = device_limits(points.device)
    if limits.kind == "npu":
        # In an NPU's kernels a sine is the compiler's own polynomial.
        return point_planes(points), box_planes(boxes)
    batches, point_count, box_count = len(points), points.shape[1], boxes.shape[1]
    planes = (
        points.new_empty(batches, 3, point_count, dtype=torch.float32),
        boxes.new_empty(batches, 8, box_count, dtype=torch.float32),
    )
    tiling = tile_lanes(batches, max(point_count, box_count), limits)
    launch(
        box_kernels.planes_kernel, tiling.split, *planes,
        points, point_count, *points.stride(), boxes, box_count, *boxes.stride(),
        tiling.tiles_per_run, LANES=tiling.lanes,
    )  # fmt: skip
    return planes
