"""`pillar_scatter` on CUDA and the NPU: rows grouped by pillar, then the shared reduction."""

import torch
from torch import Tensor

from .._runtime.accelerator.rows import gather_rows, to_channels_last
from .._runtime.accelerator.segments import segment_sum
from .._runtime.accelerator.sorting import group_by_key
from ..arguments import x_column
from ..launch import launch_items


def pillar_scatter(
    features: Tensor, coors: Tensor, batch_size: int, output_shape: list[int], layout: str
) -> Tensor:
    ny, nx = output_shape
    pillars = _pillars(coors, batch_size, ny, nx, layout)
    order, offsets = group_by_key(pillars, batch_size * ny * nx)
    return segment_sum(features, order, offsets, channels_first=(batch_size, ny, nx))


def pillar_scatter_backward(grad: Tensor, coors: Tensor, layout: str) -> Tensor:
    batch_size, _, ny, nx = grad.shape
    rows = to_channels_last(grad.flatten(2)).flatten(0, 1)
    return gather_rows(rows, _pillars(coors, batch_size, ny, nx, layout), fill=0.0)


def _pillars(coors: Tensor, batch_size: int, ny: int, nx: int, layout: str) -> Tensor:
    from . import kernels

    count = coors.shape[0]
    pillars = coors.new_empty(count, dtype=torch.int32)
    sizes = batch_size, ny, nx
    launch_items(
        kernels.pillar_kernel, count, pillars, coors.contiguous(), x_column(layout), *sizes
    )
    return pillars
