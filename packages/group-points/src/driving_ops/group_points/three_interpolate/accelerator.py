"""`three_interpolate` on the NPU and CUDA.

It is grouping with weights: forward uses grouping's kernel and tiling, and the features' gradient
the shared `segment_sum`. Only the weights' gradient has a kernel of its own.
"""

from torch import Tensor

from .._runtime.accelerator.device import device_limits
from .._runtime.accelerator.launch import launch
from .._runtime.accelerator.segments import segment_sum
from .._runtime.accelerator.sorting import kernel_index
from ..group_points.accelerator import feature_rows, group_into, sort_by_point
from . import function, kernels
from .function import Interpolate, InterpolateBackward, InterpolateWeightBackward
from .tiling import tile_weight_gradient


@function.interpolate_op.on_accelerator
def three_interpolate(call: Interpolate) -> Tensor:
    return group_into(call.allocate(), call.features, call.indices, call.weight)


@function.backward_op.on_accelerator
def three_interpolate_backward(call: InterpolateBackward) -> Tensor:
    result, grad = call.allocate(), call.grad
    if grad.numel() == 0 or result.numel() == 0:
        return result.zero_()
    order, groups = sort_by_point(call.indices, call.num_points)
    rows = feature_rows(grad)
    return segment_sum(
        rows, order // 3, groups, weights=call.weight, weight_index=order, out=result
    )


@function.weight_backward_op.on_accelerator
def three_interpolate_weight_backward(call: InterpolateWeightBackward) -> Tensor:
    result, grad = call.allocate(), call.grad
    if grad.numel() == 0:
        return result.zero_()
    (batches, channels, targets), points = grad.shape, call.features.shape[2]
    limits = device_limits(grad.device)
    tiling = tile_weight_gradient(batches, channels, targets, grad.dtype, limits)
    launch(
        kernels.weight_gradient_kernel,
        tiling.tile.split,
        result=result,
        grad=grad.contiguous(),
        rows=feature_rows(call.features),
        indices=kernel_index(call.indices, points),
        points=points,
        channels=channels,
        targets=targets,
        target_tiles=tiling.tile.row_tiles,
        channel_tiles=tiling.tile.channel_tiles,
        TARGETS=tiling.tile.tile_rows,
        CHANNELS=tiling.tile.tile_channels,
        ALIGNMENT=tiling.tile.alignment,
        LINE_ALIGNMENT=tiling.line_alignment,
        NPU=limits.kind == "npu",
        num_warps=tiling.warps,
    )
    return result
