"""`frustum_points` on the NPU and CUDA."""

from typing import Any

from torch import Tensor

from .._runtime.accelerator.device import device_limits
from .._runtime.accelerator.launch import launch
from ..tiling import FRUSTUM_BYTES, tile_lanes
from .operands import dense_float32, empty_points


def frustum_points(intrinsics: Tensor, camera_to_ego: Tensor, depths: Tensor, *rest: Any) -> Tensor:
    from . import kernels

    post_rots, post_trans, image_size, (height, width) = rest
    points = empty_points(intrinsics, depths, [height, width])
    planes = points.shape[:3].numel()
    tiling = tile_lanes(planes, height * width * 3, device_limits(points.device), FRUSTUM_BYTES)
    launch(
        kernels.frustum_kernel,
        tiling.split,
        points,
        *dense_float32(intrinsics, camera_to_ego, depths, post_rots, post_trans),
        len(depths),
        height,
        width,
        (image_size[0] - 1) / max(height - 1, 1),
        (image_size[1] - 1) / max(width - 1, 1),
        tiling.tiles_per_run,
        LANES=tiling.lanes,
    )
    return points
