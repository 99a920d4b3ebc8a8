"""`pillar_scatter` on CUDA and the NPU: rows grouped by pillar, then the shared reduction."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from .._runtime.accelerator.lanes import launch_lanes
from .._runtime.accelerator.rows import gather_rows, to_channels_last
from .._runtime.accelerator.segments import segment_sum
from .._runtime.accelerator.sorting import group_by_key
from ..arguments import x_column

if TYPE_CHECKING:
    from .function import PillarScatter, PillarScatterBackward


def pillar_scatter(call: PillarScatter) -> Tensor:
    batch_size, (ny, nx) = call.batch_size, call.output_shape
    pillars = _pillars(call.coors, batch_size, ny, nx, call.layout)
    order, offsets = group_by_key(pillars, batch_size * ny * nx)
    return segment_sum(call.features, order, offsets, channels_first=(batch_size, ny, nx))


def pillar_scatter_backward(call: PillarScatterBackward) -> Tensor:
    batch_size, _, ny, nx = call.grad.shape
    rows = to_channels_last(call.grad.flatten(2)).flatten(0, 1)
    return gather_rows(rows, _pillars(call.coors, batch_size, ny, nx, call.layout), fill=0.0)


def _pillars(coors: Tensor, batch_size: int, ny: int, nx: int, layout: str) -> Tensor:
    from . import kernels

    count = coors.shape[0]
    pillars = coors.new_empty(count, dtype=torch.int32)
    sizes = batch_size, ny, nx
    launch_lanes(
        kernels.pillar_kernel, count, pillars, coors.contiguous(), x_column(layout), *sizes
    )
    return pillars
