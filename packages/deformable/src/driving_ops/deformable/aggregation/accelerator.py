"""`deformable_aggregation` on CUDA and the NPU."""

from typing import Any

import torch
from torch import Tensor

from .._runtime.accelerator.device import device_limits
from .._runtime.accelerator.launch import launch
from .._runtime.dtypes import sum_dtype
from ..bilinear.gather_tiling import WARPS
from . import (
    function,
    kernels,
    map_grad,  # noqa: F401 - registers `features_grad`
)
from .tiling import AggregationTiling, levels_at_once, tile_gather, tile_point_grads

_Gather = function.Aggregation | function.PointGrads


@function.aggregation.on_accelerator
def aggregation(call: function.Aggregation) -> Tensor:
    result, limits = call.allocate(), device_limits(call.features.device)
    tiling = tile_gather(*_sizes(call), limits)
    sums = result
    if tiling.parts > 1:
        batch, anchors, channels = result.shape
        dtype = sum_dtype(result.dtype, call.sampling_locations.dtype, call.weights.dtype)
        sums = result.new_empty((batch, anchors, tiling.parts, channels), dtype=dtype)
    levels = levels_at_once(call.weights.shape[4], limits)
    _walk_views(kernels.aggregation_kernel, tiling, call, sums=sums, LEVELS=levels)
    return result if sums is result else sums.sum(2).to(result.dtype)


@function.point_grads.on_accelerator
def point_grads(call: function.PointGrads) -> tuple[Tensor, Tensor]:
    of_locations, of_weights = (tensor.zero_() for tensor in call.allocate())
    if call.grad.numel():
        _walk_views(
            kernels.aggregation_point_grads_kernel,
            tile_point_grads(*_sizes(call), device_limits(call.grad.device)),
            call,
            of_locations=of_locations,
            of_weights=of_weights,
            grad=call.grad.contiguous(),
        )
    return of_locations, of_weights


def _sizes(call: _Gather) -> tuple[int, int, int, int, torch.dtype]:
    """What the tiling is told."""
    batch, anchors, points, cameras, _, groups = call.weights.shape
    depth = call.features.shape[2] // groups
    return batch * anchors, points * cameras, groups, depth, call.features.dtype


def _walk_views(kernel: Any, tiling: AggregationTiling, call: _Gather, **arguments: Any) -> None:
    _, pixels, channels = call.features.shape
    _, anchors, points, cameras, levels, groups = call.weights.shape
    launch(
        kernel,
        tiling.split,
        num_warps=WARPS,
        **arguments,
        features=call.features.contiguous(),
        shapes=call.spatial_shapes.contiguous(),
        starts=call.level_start_index.contiguous(),
        locations=call.sampling_locations.contiguous(),
        weights=call.weights.contiguous(),
        pixels=pixels,
        anchors=anchors,
        views=points * cameras,
        cameras=cameras,
        levels=levels,
        groups=groups,
        depth=channels // groups,
        parts=tiling.parts,
        part_views=tiling.part_views,
        GROUP_TILES=tiling.tile.group_tiles,
        CHANNEL_TILES=tiling.tile.channel_tiles,
        GROUPS=tiling.tile.groups,
        CHANNELS=tiling.tile.channels,
        ALIGNMENT=tiling.tile.alignment,
    )
