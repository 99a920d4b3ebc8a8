"""`bev_pool` on the NPU and CUDA: the shared segment sum forward, and row gather backward."""

import math

import torch
from torch import Tensor

from .._runtime.accelerator.device import device_limits
from .._runtime.accelerator.lanes import tile_lanes
from .._runtime.accelerator.launch import launch
from .._runtime.accelerator.rows import gather_rows, to_channels_last
from .._runtime.accelerator.segments import segment_sum
from .._runtime.accelerator.sorting import kernel_index, sort_into_groups
from ..arguments import map_grid
from ..tiling import INDEX_BYTES
from . import function, kernels
from .function import BevPool, BevPoolBackward


@function.bev_pool.on_accelerator
def bev_pool(call: BevPool) -> Tensor:
    bev = call.allocate()
    order, cells = sort_into_groups(_row_cells(call.geom_feat, *call.grid), math.prod(call.grid))
    return segment_sum(call.feat, order, cells, out=bev)


@function.bev_pool_backward.on_accelerator
def bev_pool_backward(call: BevPoolBackward) -> Tensor:
    cell_rows = to_channels_last(call.grad.flatten(2)).flatten(0, 1)
    cells = _row_cells(call.geom_feat, *map_grid(call.grad))
    return gather_rows(cell_rows, cells, fill=0.0, out=call.allocate())


def _row_cells(geom_feat: Tensor, *grid: int) -> Tensor:
    count, (batch, depth, height, width) = geom_feat.shape[0], grid
    cells = geom_feat.new_empty(count, dtype=torch.int32)
    limits = device_limits(geom_feat.device)
    tiling = tile_lanes(1, count, limits, INDEX_BYTES)
    launch(
        kernels.row_cells_kernel,
        tiling.split,
        cells=cells,
        geom_feat=kernel_index(geom_feat, max(grid)),
        count=count,
        batch=batch,
        depth=depth,
        height=height,
        width=width,
        LANES=tiling.lanes,
        NPU=limits.kind == "npu",
    )
    return cells
