"""`bev_pool` on the NPU and CUDA."""

import torch
from torch import Tensor

from .._runtime.accelerator.device import device_limits
from .._runtime.accelerator.launch import launch
from .._runtime.accelerator.rows import gather_rows, to_channels_last
from .._runtime.accelerator.segments import segment_sum
from .._runtime.accelerator.sorting import group_by_key, narrow_index
from ..arguments import map_grid
from ..tiling import tile_lanes


def bev_pool(feat: Tensor, geom_feat: Tensor, B: int, D: int, H: int, W: int) -> Tensor:
    order, offsets = group_by_key(_row_cells(geom_feat, B, D, H, W), B * D * H * W)
    return segment_sum(feat, order, offsets, channels_first=(B, D, H, W))


def bev_pool_backward(grad: Tensor, geom_feat: Tensor) -> Tensor:
    cell_rows = to_channels_last(grad.flatten(2)).flatten(0, 1)
    return gather_rows(cell_rows, _row_cells(geom_feat, *map_grid(grad)), fill=0.0)


def _row_cells(geom_feat: Tensor, *grid: int) -> Tensor:
    from . import kernels

    count = geom_feat.shape[0]
    cells = geom_feat.new_empty(count, dtype=torch.int32)
    tiling = tile_lanes(1, count, device_limits(geom_feat.device))
    launch(
        kernels.row_cells_kernel,
        tiling.split,
        cells,
        narrow_index(geom_feat, max(grid)),
        count,
        *grid,
        LANES=tiling.lanes,
    )
    return cells
