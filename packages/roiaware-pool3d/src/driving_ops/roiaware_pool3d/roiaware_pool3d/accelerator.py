"""Pooling on CUDA and the NPU.

Each cell's points are lined up in input order, and the shared segment kernel reduces them. Backward
lines them up again to learn which ones a cell kept; then each point gathers from its cells in the
order of the RoIs. Every size is known beforehand, so nothing waits for the device.
"""

import math

import torch
from torch import Tensor

from .._runtime.accelerator.device import device_limits
from .._runtime.accelerator.launch import launch
from .._runtime.accelerator.rows import gatherable
from .._runtime.accelerator.segments import segment_max, segment_sum
from .._runtime.dtypes import sum_dtype
from ..recentring import recentred_scene
from . import function, kernels
from .function import Pool, PoolBackward
from .members import Members, find_members
from .tiling import SHARE_ROIS, rois_per_chunk, tile_shares


@function.pool.on_accelerator
def pool(call: Pool) -> Tensor:
    result, point_count = call.allocate(), call.pts.shape[0]
    if result.numel() == 0 or point_count == 0:
        return result.zero_()
    features, cap = call.pts_feature.contiguous(), min(call.max_pts_per_voxel - 1, point_count)
    step = rois_per_chunk(point_count, math.prod(call.out_size))
    pts, all_rois = recentred_scene(call.pts, call.rois)
    for rois, pooled in zip(all_rois.split(step), result.split(step), strict=True):
        members = find_members(rois, pts, call.out_size, call.z_origin)
        rows = pooled.flatten(0, 3)
        if call.mode == "max":
            segment_max(features, members.points, members.offsets, cap=cap, out=rows)
        else:
            segment_sum(features, members.points, members.offsets, cap=cap, mean=True, out=rows)
    return result


@function.pool_backward.on_accelerator
def pool_backward(call: PoolBackward) -> Tensor:
    result, point_count, out_size = call.allocate(), call.pts.shape[0], call.grad.shape[1:4]
    if call.grad.numel() == 0 or point_count == 0:
        return result.zero_()
    features = None if call.pts_feature is None else call.pts_feature.contiguous()
    cap = min(call.max_pts_per_voxel - 1, point_count)
    step, earlier = rois_per_chunk(point_count, math.prod(out_size)), None
    pts, all_rois = recentred_scene(call.pts, call.rois)
    for first in range(0, len(all_rois), step):
        rois, grad = all_rois[first : first + step], call.grad[first : first + step]
        members, winners = find_members(rois, pts, out_size, call.z_origin), None
        if features is not None:
            _, winners = segment_max(features, members.points, members.offsets, cap=cap)
        total = result
        if first + step < len(all_rois):
            total = torch.empty_like(result, dtype=sum_dtype(result.dtype))
        _gather_shares(total, earlier, grad.flatten(0, 3), members, winners, cap)
        earlier = total
    return result


def _gather_shares(
    total: Tensor,
    earlier: Tensor | None,
    grad: Tensor,
    members: Members,
    winners: Tensor | None,
    cap: int,
) -> None:
    """Fills `total` with `earlier` plus each point's shares of `grad` `[cells, C]`."""
    limits = device_limits(total.device)
    tiling = tile_shares(len(total), total.shape[1], grad.dtype, limits)
    launch(
        kernels.shares_kernel,
        tiling.split,
        result=total,
        earlier=earlier,
        grad=gatherable(grad),
        winners=None if winners is None else gatherable(winners),
        cells=members.cells,
        members=members.points,
        offsets=members.offsets,
        cap=cap,
        roi_count=len(members.cells),
        point_count=total.shape[0],
        channels=total.shape[1],
        point_tiles=tiling.row_tiles,
        channel_tiles=tiling.channel_tiles,
        POINTS=tiling.tile_rows,
        ROIS=SHARE_ROIS,
        CHANNELS=tiling.tile_channels,
        ALIGNMENT=tiling.alignment,
        NPU=limits.kind == "npu",
    )
