"""`ball_query` on the NPU and CUDA, for batched and for stacked clouds."""

from torch import Tensor

from .._runtime.accelerator.device import device_limits
from .._runtime.accelerator.launch import launch
from .._runtime.accelerator.rows import point_planes
from .._runtime.origins import recentred, stacked_recentred
from . import function, kernels
from .function import BallQuery, StackedBallQuery
from .tiling import tile_balls


@function.ball_query_op.on_accelerator
def ball_query(call: BallQuery) -> Tensor:
    xyz, centres = recentred(call.xyz, call.center_xyz)
    return _query(call, xyz.flatten(0, 1), centres.flatten(0, 1), xyz.shape[0])


@function.stacked_ball_query_op.on_accelerator
def stacked_ball_query(call: StackedBallQuery) -> Tensor:
    counts = call.xyz_batch_cnt.contiguous(), call.center_xyz_batch_cnt.contiguous()
    xyz, centres = stacked_recentred(call.xyz, call.center_xyz, *counts)
    return _query(call, xyz, centres, counts[0].numel(), *counts)


def _query(
    call: BallQuery | StackedBallQuery,
    xyz: Tensor,
    centres: Tensor,
    clouds: int,
    point_counts: Tensor | None = None,
    centre_counts: Tensor | None = None,
) -> Tensor:
    """`xyz` and `centres` are the float32 rows of all the `clouds`."""
    result, centre_count = call.allocate(), centres.shape[0]
    limits = device_limits(result.device)
    tiling = tile_balls(clouds, centre_count, limits, stacked=centre_counts is not None)
    if limits.kind == "cuda":
        kernel = kernels.lane_ball_kernel
        laid_out = {"xyz": xyz.contiguous(), "center_xyz": centres.contiguous()}
    else:
        kernel = kernels.tile_ball_kernel
        laid_out = {"planes": point_planes(xyz), "centre_planes": point_planes(centres)}
    launch(
        kernel,
        tiling.split,
        result=result,
        **laid_out,
        centre_counts=centre_counts,
        point_counts=point_counts,
        min_radius=call.min_radius,
        max_radius=call.max_radius,
        clouds=clouds,
        centres=centre_count,
        points=xyz.shape[0],
        count=call.sample_num,
        CENTRES=tiling.tile_centres,
        POINTS=tiling.tile_points,
        num_warps=1,
    )
    return result
