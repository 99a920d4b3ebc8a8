"""`multi_scale_deformable_attn` on CUDA and the NPU."""

from typing import Any

from torch import Tensor

from .._runtime.accelerator.device import device_limits
from .._runtime.accelerator.launch import launch
from .._runtime.accelerator.rows import gatherable
from ..bilinear.gather_tiling import WARPS
from . import (
    function,
    kernels,
    map_grad,  # noqa: F401 - registers `value_grad`
)
from .tiling import AttentionTiling, tile_gather, tile_point_grads


@function.attention.on_accelerator
def attention(call: function.Attention) -> Tensor:
    result = call.allocate()
    batch, _, heads, depth = call.value.shape
    limits = device_limits(result.device)
    tiling = tile_gather(batch * heads, result.shape[1], depth, result.dtype, limits)
    _walk_points(kernels.attention_kernel, tiling, call, result=result)
    return result


@function.point_grads.on_accelerator
def point_grads(call: function.PointGrads) -> tuple[Tensor, Tensor]:
    of_locations, of_weights = call.allocate()
    grad = call.grad.contiguous()
    if of_weights.numel() == 0 or grad.numel() == 0:
        return of_locations.zero_(), of_weights.zero_()
    (batch, queries, heads, depth), points = grad.shape, of_weights.shape[4]
    limits = device_limits(grad.device)
    tiling = tile_point_grads(batch * heads, queries, points, depth, grad.dtype, limits)
    _walk_points(
        kernels.attention_point_grads_kernel,
        tiling,
        call,
        of_locations=of_locations,
        of_weights=of_weights,
        grad=grad,
        POINTS=tiling.tile.points,
    )
    return of_locations, of_weights


def _walk_points(
    kernel: Any,
    tiling: AttentionTiling,
    call: function.Attention | function.PointGrads,
    **arguments: Any,
) -> None:
    value = call.value
    _, pixels, _, depth = value.shape
    _, queries, heads, levels, points = call.attention_weights.shape
    on_npu = device_limits(value.device).kind == "npu"
    launch(
        kernel,
        tiling.split,
        num_warps=WARPS,
        **arguments,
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
        CHANNELS=tiling.tile.channels,
        ALIGNMENT=tiling.tile.alignment,
        IN_PIXELS=call.in_pixels,
        NPU=on_npu,
    )


def _npu_rows(value: Tensor) -> Tensor:
    """The NPU reads pixel 0 in place of those outside a map, so there must be one."""
    _, pixels, heads, depth = value.shape
    return gatherable(value.flatten(0, 2) if pixels else value.new_zeros(heads, depth))
