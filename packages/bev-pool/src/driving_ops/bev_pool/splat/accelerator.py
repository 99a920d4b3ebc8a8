"""`splat` on the NPU and CUDA."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from .._runtime.accelerator.device import device_limits
from .._runtime.accelerator.launch import launch
from .._runtime.accelerator.rows import to_channels_last
from .._runtime.accelerator.segments import segment_sum
from ..tiling import tile_row_walks

if TYPE_CHECKING:
    from .function import Splat, SplatBackward


def splat(call: Splat) -> Tensor:
    depth, feat, grid = call.depth, call.feat, call.grid
    ranks_depth, ranks_feat, interval_cells, interval_offsets = call.plan.sorted_tables
    cell_count = len(depth) * math.prod(grid)
    # A plan lists only occupied cells, so that its size does not follow the grid's.
    cells = torch.arange(cell_count + 1, dtype=torch.int32, device=depth.device)
    intervals = torch.searchsorted(interval_cells.contiguous(), cells, out_int32=True)
    # The clamp keeps a damaged plan inside its ranks.
    offsets = interval_offsets.index_select(0, intervals).clamp_(0, len(ranks_depth))
    return segment_sum(
        feat.flatten(0, 3),
        ranks_feat,
        offsets,
        weights=depth,
        weight_index=ranks_depth,
        channels_first=(len(depth), *grid),
    )


def splat_backward(call: SplatBackward) -> tuple[Tensor, Tensor]:
    from . import kernels

    if call.is_empty():
        return call.zeros()
    grad, depth, feat, point_cells = call.grad, call.depth, call.feat, call.point_cells
    cell_rows = to_channels_last(grad.flatten(2)).flatten(0, 1)
    channels = feat.shape[4]
    tiling = tile_row_walks(
        feat.shape[:4].numel(), channels, feat.dtype, device_limits(feat.device)
    )
    grad_depth, grad_feat = call.allocate()
    # Each channel tile has its own share of a depth gradient.
    tiles, wide = tiling.tile.channel_tiles, torch.promote_types(depth.dtype, torch.float32)
    shares = grad_depth if tiles == 1 else depth.new_empty(tiles, *depth.shape, dtype=wide)
    launch(
        kernels.ray_gradients_kernel,
        tiling.split,
        shares,
        grad_feat,
        cell_rows,
        depth.contiguous(),
        feat.contiguous(),
        point_cells.contiguous(),
        len(cell_rows),
        depth.numel(),
        depth.shape[2],
        depth.shape[3:].numel(),
        channels,
        tiles,
        BINS=tiling.rows_at_once,
        CHANNELS=tiling.tile.tile_channels,
        ALIGNMENT=tiling.tile.alignment,
    )
    return grad_depth if tiles == 1 else grad_depth.copy_(shares.sum(0)), grad_feat
