"""`ball_query` on the NPU and CUDA, for batched and for stacked clouds."""

from torch import Tensor

from .._runtime.accelerator.device import device_limits
from .._runtime.accelerator.launch import launch
from .._runtime.accelerator.rows import point_planes
from . import function, kernels
from .function import BallQuery, StackedBallQuery
from .tiling import tile_balls


@function.ball_query_op.on_accelerator
def ball_query(call: BallQuery) -> Tensor:
    return _query(call, len(call.xyz), None, None)


@function.stacked_ball_query_op.on_accelerator
def stacked_ball_query(call: StackedBallQuery) -> Tensor:
    counts = call.center_xyz_batch_cnt.contiguous(), call.xyz_batch_cnt.contiguous()
    return _query(call, len(call.xyz_batch_cnt), *counts)


def _query(
    call: BallQuery | StackedBallQuery,
    clouds: int,
    centre_counts: Tensor | None,
    point_counts: Tensor | None,
) -> Tensor:
    result = call.allocate()
    xyz, centres = call.xyz.flatten(0, -2), call.center_xyz.flatten(0, -2)
    limits = device_limits(result.device)
    tiling = tile_balls(clouds, len(centres), limits, stacked=centre_counts is not None)
    if limits.kind == "cuda":
        kernel = kernels.lane_ball_kernel
        coordinates = xyz.float().contiguous(), centres.float().contiguous()
    else:
        kernel = kernels.tile_ball_kernel
        coordinates = point_planes(xyz), point_planes(centres)
    launch(
        kernel,
        tiling.split,
        result,
        *coordinates,
        centre_counts,
        point_counts,
        call.min_radius,
        call.max_radius,
        clouds,
        len(centres),
        len(xyz),
        call.sample_num,
        CENTRES=tiling.tile_centres,
        POINTS=tiling.tile_points,
        num_warps=1,
    )
    return result
