"""Point pooling on CUDA and the NPU.

This op's kernels pick the points. The shared `gather_rows` copies their rows, and the shared
`segment_sum` adds up their gradients.
"""

import torch
from torch import Tensor

from .._runtime.accelerator.device import device_limits
from .._runtime.accelerator.lanes import tile_lanes
from .._runtime.accelerator.launch import launch
from .._runtime.accelerator.rows import gather_rows
from .._runtime.accelerator.segments import segment_sum
from .._runtime.accelerator.sorting import sort_into_groups
from .._runtime.z_origin import origin_level
from ..planes import as_planes
from ..recentring import recentred_scene
from . import function, kernels
from .function import PoolPoints, PoolPointsBackward
from .tiling import tile_search


@function.pool_points.on_accelerator
def pool_points(call: PoolPoints) -> tuple[Tensor, Tensor, Tensor]:
    pooled, empty, picks = call.allocate()
    points, features, samples = call.points, call.point_features, call.num_sampled_points
    found, counts = torch.empty_like(picks), torch.empty_like(empty)
    limits = device_limits(points.device)
    search = tile_search(empty.numel(), limits)
    point_planes, box_planes = as_planes(*recentred_scene(points, call.boxes))
    launch(
        kernels.search_kernel,
        search.split,
        found=found,
        counts=counts,
        points=point_planes,
        boxes=box_planes,
        point_count=points.shape[1],
        box_count=call.boxes.shape[1],
        origin_level=origin_level(call.z_origin),
        samples=samples,
        POINTS=search.tile_points,
        NPU=limits.kind == "npu",
    )
    slots = tile_lanes(empty.numel(), samples, limits)
    launch(
        kernels.repeat_kernel,
        slots.split,
        picks=picks,
        empty=empty,
        found=found,
        counts=counts,
        samples=samples,
        tiles_per_box=slots.tiles_per_run,
        LANES=slots.lanes,
    )
    rows = torch.cat([points.to(features.dtype), features], 2).flatten(0, 1)
    gather_rows(rows, picks.flatten(), fill=0.0, out=pooled.flatten(0, 2))
    return pooled, empty, picks


@function.pool_points_backward.on_accelerator
def pool_points_backward(call: PoolPointsBackward) -> Tensor:
    sums = call.allocate()
    if sums.numel() == 0 or call.picks.numel() == 0:
        return sums.zero_()
    rows = sums.flatten(0, 1)
    order, by_point = sort_into_groups(call.picks.flatten(), len(rows))
    segment_sum(call.grad.flatten(0, 2), order, by_point, out=rows)
    return sums
