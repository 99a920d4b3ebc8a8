"""`splat` on the NPU and CUDA: the shared segment sum forward, and a walk along rays backward."""

import math

from torch import Tensor

from .._runtime.accelerator.device import device_limits
from .._runtime.accelerator.launch import launch
from .._runtime.accelerator.rows import gatherable, to_channels_last
from .._runtime.accelerator.segments import segment_sum
from .._runtime.accelerator.sorting import SortedKeys
from .._runtime.dtypes import sum_dtype
from ..tiling import tile_rays
from . import function, kernels
from .function import Splat, SplatBackward


@function.splat.on_accelerator
def splat(call: Splat) -> Tensor:
    cell_count = len(call.depth) * math.prod(call.grid)
    cells, offsets = call.interval_cells.contiguous(), call.interval_offsets.contiguous()
    return segment_sum(
        call.feat.flatten(0, 3),
        call.ranks_feat,
        SortedKeys(cells, cell_count, offsets),
        weights=call.depth,
        weight_index=call.ranks_depth,
        out=call.allocate(),
    )


@function.splat_backward.on_accelerator
def splat_backward(call: SplatBackward) -> tuple[Tensor, Tensor]:
    if call.is_empty():
        return call.zeros()
    grad, depth, feat, point_cells = call.grad, call.depth, call.feat, call.point_cells
    cell_rows = to_channels_last(grad.flatten(2)).flatten(0, 1)
    channels, limits = feat.shape[4], device_limits(feat.device)
    tiling = tile_rays(feat.shape[:4].numel(), channels, feat.dtype, limits)
    grad_depth, grad_feat = call.allocate()
    # A depth's gradient is a sum over all channels, so several channel tiles each write a share.
    tiles, wide = tiling.channel_tiles, sum_dtype(depth.dtype)
    shares = grad_depth if tiles == 1 else depth.new_empty(tiles, *depth.shape, dtype=wide)
    launch(
        kernels.ray_gradients_kernel,
        tiling.split,
        depth_shares=shares,
        grad_feat=grad_feat,
        cell_rows=gatherable(cell_rows),
        depth=depth.contiguous(),
        feat=feat.contiguous(),
        point_cells=point_cells.contiguous(),
        cell_count=len(cell_rows),
        points=depth.numel(),
        depths=depth.shape[2],
        image_pixels=depth.shape[3:].numel(),
        channels=channels,
        channel_tiles=tiles,
        BINS=tiling.tile_rows,
        CHANNELS=tiling.tile_channels,
        ALIGNMENT=tiling.alignment,
        NPU=limits.kind == "npu",
    )
    return grad_depth if tiles == 1 else shares.sum(0).to(depth.dtype), grad_feat
