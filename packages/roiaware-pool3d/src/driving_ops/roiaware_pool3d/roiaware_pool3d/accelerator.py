"""Pooling on CUDA and the NPU.

A kernel gives every pair of a point and a RoI its cell, a stable sort lines up each cell's points
in input order, and the shared segment kernel reduces them. Every size is known beforehand, so
nothing waits for the device.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor

from .._runtime.accelerator.device import device_limits
from .._runtime.accelerator.launch import launch
from .._runtime.accelerator.rows import point_planes
from .._runtime.accelerator.segments import segment_max, segment_sum
from .._runtime.accelerator.sorting import group_by_key
from ..boxes import box_planes, origin_level
from ..tiling import rois_per_chunk, tile_pairs

if TYPE_CHECKING:
    from .function import Pool, PoolBackward


class _Pairs(NamedTuple):
    """The pairs of a point and one of a chunk's RoIs."""

    cells: Tensor  # [N * rois] each pair's row of the chunk's result, or -1
    order: Tensor  # the pairs, sorted by that row
    points: Tensor  # the points of `order`
    offsets: Tensor  # where each row starts in `order`


def pool(call: Pool) -> Tensor:
    result, point_count = call.allocate(), call.pts.shape[0]
    if result.numel() == 0 or point_count == 0:
        return result.zero_()
    points, features = point_planes(call.pts), call.pts_feature.contiguous()
    cap, step = call.max_pts_per_voxel - 1, rois_per_chunk(point_count, math.prod(call.out_size))
    for rois, pooled in zip(call.rois.split(step), result.split(step), strict=True):
        pairs = _sort_pairs(rois, points, call.out_size, call.z_origin)
        if call.mode == "max":
            rows, _ = segment_max(features, pairs.points, pairs.offsets, cap=cap)
        else:
            rows = segment_sum(features, pairs.points, pairs.offsets, cap=cap, mean=True)
        pooled.copy_(rows.view_as(pooled))
    return result


def pool_backward(call: PoolBackward) -> Tensor:
    grad, rois, pts = call.grad, call.rois, call.pts
    if grad.numel() == 0 or pts.shape[0] == 0:
        return call.allocate().zero_()
    points, out_size = point_planes(pts), grad.shape[1:4]
    cap = min(call.max_pts_per_voxel - 1, pts.shape[0])
    step = rois_per_chunk(pts.shape[0], math.prod(out_size))
    shares = (
        _gather_shares(
            chunk_grad.flatten(0, 3),
            _sort_pairs(chunk, points, out_size, call.z_origin),
            pts.shape[0],
            call.pts_feature,
            cap,
        )
        for chunk, chunk_grad in zip(rois.split(step), grad.split(step), strict=True)
    )
    total = next(shares)
    for share in shares:
        total += share
    return total.to(grad.dtype)


def _sort_pairs(rois: Tensor, points: Tensor, out_size: Sequence[int], z_origin: str) -> _Pairs:
    from . import kernels

    roi_count, point_count = rois.shape[0], points.shape[1]
    cells = points.new_empty(point_count * roi_count, dtype=torch.int32)
    tiling = tile_pairs(1, point_count, roi_count, device_limits(points.device))
    launch(
        kernels.cell_kernel,
        tiling.split,
        cells,
        points,
        box_planes(rois),
        point_count,
        roi_count,
        origin_level(z_origin),
        *out_size,
        tiling.point_tiles,
        tiling.box_tasks,
        POINTS=tiling.tile_points,
        BOXES=tiling.tile_boxes,
    )
    order, offsets = group_by_key(cells, roi_count * math.prod(out_size))
    return _Pairs(cells, order, order // roi_count, offsets)


def _gather_shares(
    grad: Tensor, pairs: _Pairs, point_count: int, maximised: Tensor | None, cap: int
) -> Tensor:
    """Each point's sum, in at least float32, over the cells of `grad` `[cells, C]` that keep it."""
    cells = pairs.cells.index_select(0, pairs.order)
    kept = cells != -1
    # A pair came too late if its cell already had a pair `cap` places earlier.
    kept[cap:] &= cells[cap:] != cells[:-cap]
    by_point, offsets = group_by_key(torch.where(kept, pairs.points, -1), point_count)
    index = cells.index_select(0, by_point)
    wide = torch.promote_types(grad.dtype, torch.float32)
    if maximised is not None:
        _, winners = segment_max(maximised, pairs.points, pairs.offsets, cap=cap)
        return segment_sum(grad, index, offsets, winners=winners, dtype=wide)
    counts = (pairs.offsets[1:] - pairs.offsets[:-1]).clamp(1, cap)
    return segment_sum(grad, index, offsets, weights=counts.to(wide).reciprocal(), dtype=wide)
