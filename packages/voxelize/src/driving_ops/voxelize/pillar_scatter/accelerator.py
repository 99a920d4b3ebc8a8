"""`pillar_scatter` on CUDA and the NPU: rows grouped by pillar, then the shared segment kernel.

The gradient is the shared gather kernel.
"""

import torch
from torch import Tensor

from .._runtime.accelerator.lanes import launch_lanes
from .._runtime.accelerator.rows import gather_rows, to_channels_last
from .._runtime.accelerator.segments import segment_sum
from .._runtime.accelerator.sorting import kernel_index, sort_into_groups
from ..arguments import x_column
from ..npu import on_npu
from . import function, kernels
from .function import PillarScatter, PillarScatterBackward


@function.pillar_scatter.on_accelerator
def pillar_scatter(call: PillarScatter) -> Tensor:
    batch_size, (ny, nx) = call.batch_size, call.output_shape
    pillars = _pillars(call.coors, batch_size, ny, nx, call.layout)
    order, groups = sort_into_groups(pillars, batch_size * ny * nx)
    return segment_sum(call.features, order, groups, out=call.allocate())


@function.pillar_scatter_backward.on_accelerator
def pillar_scatter_backward(call: PillarScatterBackward) -> Tensor:
    batch_size, _, ny, nx = call.grad.shape
    rows = to_channels_last(call.grad.flatten(2)).flatten(0, 1)
    pillars = _pillars(call.coors, batch_size, ny, nx, call.layout)
    return gather_rows(rows, pillars, fill=0.0, out=call.allocate())


def _pillars(coors: Tensor, batch_size: int, ny: int, nx: int, layout: str) -> Tensor:
    count = coors.shape[0]
    pillars = coors.new_empty(count, dtype=torch.int32)
    launch_lanes(
        kernels.pillar_kernel,
        count,
        pillars=pillars,
        coors=kernel_index(coors, max(batch_size, ny, nx)),
        x_column=x_column(layout),
        batches=batch_size,
        ny=ny,
        nx=nx,
        NPU=on_npu(coors),
    )
    return pillars
