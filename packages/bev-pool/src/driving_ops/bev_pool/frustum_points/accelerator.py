"""`frustum_points` on the NPU and CUDA."""

from dataclasses import replace

import torch
from torch import Tensor

from .._runtime.accelerator.device import device_limits
from .._runtime.accelerator.lanes import tile_lanes
from .._runtime.accelerator.launch import launch
from .._runtime.accelerator.tiling import ceil_div
from ..tiling import FRUSTUM_BYTES, FRUSTUM_DEPTHS
from . import function, kernels
from .function import FrustumPoints, FrustumPointsFloat64


@function.frustum_points.on_accelerator
def frustum_points(call: FrustumPoints) -> Tensor:
    points = call.allocate()
    intrinsics, camera_to_ego, depths, post_rots, post_trans = call.kernel_inputs()
    (image_height, image_width), (height, width) = call.image_size, call.feature_size
    depth_count = points.shape[2]
    depth_tiles = ceil_div(depth_count, FRUSTUM_DEPTHS)
    runs, lane_bytes = points.shape[:2].numel() * depth_tiles, FRUSTUM_BYTES * points.itemsize // 4
    tiling = tile_lanes(runs, height * width * 3, device_limits(points.device), lane_bytes)
    launch(
        kernels.frustum_kernel,
        tiling.split,
        points=points,
        intrinsics=intrinsics,
        camera_to_ego=camera_to_ego,
        depths=depths,
        post_rots=post_rots,
        post_trans=post_trans,
        depth_count=depth_count,
        height=height,
        width=width,
        image_height=image_height,
        image_width=image_width,
        row_step=(image_height - 1) / max(height - 1, 1),
        column_step=(image_width - 1) / max(width - 1, 1),
        tiles_per_plane=tiling.tiles_per_run,
        depth_tiles=depth_tiles,
        LANES=tiling.lanes,
        DEPTHS=FRUSTUM_DEPTHS,
    )
    return points


@function.frustum_points_float64.on_accelerator
def frustum_points_float64(call: FrustumPointsFloat64) -> Tensor:
    pose = call.camera_to_ego
    if device_limits(pose.device).kind == "cuda":
        return frustum_points(call)
    # NPU kernels have no float64. Only the cameras' positions can be too large for float32, so the
    # kernel measures each point from its camera, and torch adds the position.
    rotation = torch.nn.functional.pad(pose[..., :3].float(), (0, 1))
    at_origin = replace(call, camera_to_ego=rotation)
    from_camera = frustum_points(FrustumPoints(**vars(at_origin)))
    return call.allocate().copy_(from_camera).add_(pose[:, :, None, None, None, :3, 3])
