"""`multi_scale_deformable_attn` on CUDA and the NPU."""

from collections.abc import Callable
from typing import Any

from torch import Tensor

from .._runtime.accelerator.device import device_limits
from .._runtime.accelerator.launch import launch
from .._runtime.accelerator.rows import gatherable
from . import (
    function,
    kernels,
    map_grad,  # noqa: F401 - registers `value_grad`
)
from .tiling import AttentionTiling, tile_gather, tile_point_grads


@function.attention.on_accelerator
def attention(call: function.Attention) -> Tensor:
    result = call.allocate()
    _walk_points(kernels.attention_kernel, tile_gather, call, result=result)
    return result


@function.point_grads.on_accelerator
def point_grads(call: function.PointGrads) -> tuple[Tensor, Tensor]:
    of_locations, of_weights = call.allocate()
    if of_weights.numel() == 0 or call.grad.numel() == 0:
        return of_locations.zero_(), of_weights.zero_()
    _walk_points(
        kernels.attention_point_grads_kernel,
        tile_point_grads,
        call,
        of_locations=of_locations,
        of_weights=of_weights,
        grad=call.grad.contiguous(),
    )
    return of_locations, of_weights


def _walk_points(
    kernel: Any,
    plan: Callable[..., AttentionTiling],
    call: function.Attention | function.PointGrads,
    **tensors: Tensor,
) -> None:
    value, limits = call.value, device_limits(call.value.device)
    _, pixels, _, depth = value.shape
    batch, queries, heads, levels, points = call.attention_weights.shape
    tiling = plan(batch * heads, queries, points, depth, value.dtype, limits)
    on_npu = limits.kind == "npu"
    launch(
        kernel,
        tiling.split,
        num_warps=tiling.tile.warps,
        **tensors,
        value=_npu_rows(value) if on_npu else value.contiguous(),
        shapes=call.spatial_shapes.contiguous(),
        starts=call.level_start_index.contiguous(),
        locations=call.sampling_locations.contiguous(),
        weights=call.attention_weights.contiguous(),
        pixels=pixels,
        queries=queries,
        heads=heads,
        levels=levels,
        points=points,
        depth=depth,
        row_tiles=tiling.row_tiles,
        CHANNEL_TILES=tiling.tile.channel_tiles,
        ROWS=tiling.tile.rows,
        POINTS=tiling.tile.points,
        CHANNELS=tiling.tile.channels,
        ALIGNMENT=tiling.tile.alignment,
        IN_PIXELS=call.in_pixels,
        NPU=on_npu,
    )


def _npu_rows(value: Tensor) -> Tensor:
    """The NPU reads pixel 0 in place of those outside a map, so there must be one."""
    _, pixels, heads, depth = value.shape
    return gatherable(value.flatten(0, 2) if pixels else value.new_zeros(heads, depth))
