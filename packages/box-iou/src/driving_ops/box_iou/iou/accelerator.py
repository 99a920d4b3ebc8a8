"""IoU and its gradient on CUDA and the NPU."""

from typing import Any

import torch
from torch import Tensor

from .._runtime.accelerator.device import device_limits
from .._runtime.accelerator.launch import launch
from ..planes import box_planes
from ..tiling import tile_aligned, tile_pairs
from . import function, kernels
from .function import Aligned, AlignedBackward, BevPairs, Comparison


@function.bev_iou.on_accelerator
@function.iou_3d.on_accelerator
def pairwise_iou(call: BevPairs) -> Tensor:
    result = call.allocate()
    rows, columns = result.shape
    if rows == 0 or columns == 0:
        return result
    tiling = tile_pairs(rows, columns, result.dtype, device_limits(result.device))
    launch(
        kernels.pairwise_kernel,
        tiling.split,
        result=result,
        a_count=rows,
        b_count=columns,
        row_tiles=tiling.row_tiles,
        column_tiles=tiling.column_tiles,
        ROWS=tiling.tile_rows,
        COLUMNS=tiling.tile_columns,
        **_comparison(call),
    )
    return result


@function.aligned_iou.on_accelerator
def aligned_iou(call: Aligned) -> Tensor:
    result = call.allocate()
    count = result.numel()
    tiling = tile_aligned(1, count, result.dtype, device_limits(result.device))
    launch(
        kernels.aligned_kernel,
        tiling.split,
        result=result,
        count=count,
        LANES=tiling.lanes,
        **_comparison(call),
    )
    return result


@function.aligned_iou_backward.on_accelerator
def aligned_iou_backward(call: AlignedBackward) -> tuple[Tensor, Tensor]:
    gradients, grad = call.allocate(), call.grad.contiguous()
    count, columns = grad.numel(), call.boxes_a.shape[-1]
    tiling = tile_aligned(2, count, grad.dtype, device_limits(grad.device))
    by_column = grad.new_empty((2, columns, count))
    launch(
        kernels.aligned_backward_kernel,
        tiling.split,
        result=by_column,
        grad=grad,
        count=count,
        LANES=tiling.lanes,
        **_comparison(call),
    )
    for gradient, planes in zip(gradients, by_column, strict=True):
        gradient.view(count, columns).copy_(planes.mT)
    return gradients


def _comparison(call: Comparison) -> dict[str, Any]:
    """The arguments that all the kernels take."""
    a, b, columns = call.boxes_a, call.boxes_b, call.boxes_a.shape[-1]
    if a.ndim != 2:
        a, b = a.reshape(-1, columns), b.reshape(-1, columns)
    both = torch.cat([a, b])
    return {"planes": box_planes(both), "box_numbers": columns, **call.measure()._asdict()}
