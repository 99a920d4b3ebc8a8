"""The functions under mmcv's deformable attention and convolutions.

The layers stay mmcv's own, and with them their weights, keys and registry names. Each autograd
Function gets our call as its `apply`, since its own `forward` limits the batch, rounds locations to
half, or hands NPU tensors to torch_npu.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from ..calls import deformable_conv
from ..calls.deformable_conv import Sizes, as_pairs, deform_conv2d
from ..calls.oversized import attention_points, read_as
from ..calls.precision import float32_under_autocast
from ..catalog import is_installed
from ..hooks import Names
from ..packages import deformable


def attention(
    value: Tensor,
    value_spatial_shapes: Tensor,
    value_level_start_index: Tensor,
    sampling_locations: Tensor,
    attention_weights: Tensor,
    im2col_step: int = 64,
) -> Tensor:
    levels = value_spatial_shapes, value_level_start_index
    points = attention_points(levels[0], sampling_locations, attention_weights, kept_axes=0)
    return deformable.multi_scale_deformable_attn(value, *levels, *points)


def attention_without_starts(
    value: Tensor,
    value_spatial_shapes: Tensor | Sequence[Sequence[int]],
    sampling_locations: Tensor,
    attention_weights: Tensor,
) -> Tensor:
    """mmcv's PyTorch form, whose shapes may be a list or lie on another device."""
    shapes = torch.as_tensor(value_spatial_shapes)
    # mmcv makes this check. Elsewhere it would wait for a device, or stop a tracer.
    if (
        shapes.is_cpu
        and not torch.compiler.is_compiling()
        and shapes.prod(-1).sum() != value.size(1)
    ):
        raise ValueError(
            f"value_spatial_shapes must add up to the {value.size(1)} pixels of value, "
            f"got {shapes.tolist()}"
        )
    shapes = shapes.to(value.device)
    areas = shapes.prod(-1)
    points = sampling_locations, attention_weights
    return attention(float32_under_autocast(value), shapes, areas.cumsum(0) - areas, *points)


def attention_backward(
    value: Tensor,
    value_spatial_shapes: Tensor,
    value_level_start_index: Tensor,
    sampling_locations: Tensor,
    attention_weights: Tensor,
    grad_output: Tensor,
    grad_value: Tensor,
    grad_sampling_loc: Tensor,
    grad_attn_weight: Tensor,
    im2col_step: int = 64,
) -> None:
    """Calls the two registered gradient ops, since autograd would first repeat the forward pass."""
    levels = value_spatial_shapes, value_level_start_index
    points = attention_points(levels[0], sampling_locations, attention_weights, kept_axes=0)
    grad = grad_output.to(value.dtype).unflatten(2, value.shape[2:])
    ops, in_pixels = torch.ops.driving_ops, False
    grad_value.add_(
        ops.deformable_attention_value_grad(grad, *levels, *points, in_pixels, value.shape[1])
    )
    found = ops.deformable_attention_point_grads(grad, value, *levels, *points, in_pixels)
    for out, gradient in zip((grad_sampling_loc, grad_attn_weight), found, strict=True):
        filled = out if out.shape == gradient.shape else out.view(-1)[: gradient.numel()]
        filled.copy_(gradient.view(filled.shape))


def modulated_deform_conv2d(
    input: Tensor,
    offset: Tensor,
    mask: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    deform_groups: int = 1,
) -> Tensor:
    """mmdet's DyHead passes the offsets and mask of a larger map than the result."""
    stride, padding, dilation = window = as_pairs(stride=stride, padding=padding, dilation=dilation)
    axes = zip(input.shape[2:], weight.shape[2:], *window, strict=False)
    outputs = [(size + 2 * p - d * (k - 1) - 1) // max(s, 1) + 1 for size, k, s, p, d in axes]
    if all(math.prod(taps.shape[2:]) > math.prod(outputs) > 0 for taps in (offset, mask)):
        offset, mask = (read_as(taps, (*taps.shape[:2], *outputs), 1) for taps in (offset, mask))
    return deformable_conv.modulated_deform_conv2d(
        input, offset, mask, weight, bias, stride, padding, dilation, groups, deform_groups
    )


_ATTENTION_BINARY = {
    "ms_deform_attn_forward": torch.no_grad()(attention),
    "ms_deform_attn_backward": torch.no_grad()(attention_backward),
}
_MODULES: dict[str, Names] = {
    "mmcv.ops.multi_scale_deform_attn": {
        "MultiScaleDeformableAttnFunction.apply": attention,
        "multi_scale_deformable_attn_pytorch": attention_without_starts,
    },
    "mmcv.ops.deform_conv": {
        "DeformConv2dFunction.apply": deform_conv2d,
        "deform_conv2d": deform_conv2d,
    },
    "mmcv.ops.modulated_deform_conv": {
        "ModulatedDeformConv2dFunction.apply": modulated_deform_conv2d,
        "modulated_deform_conv2d": modulated_deform_conv2d,
    },
}

# Without the package, mmcv keeps its PyTorch form and its binary. Without a binary either, the
# stand-ins raise the error that names the package.
_IS_INSTALLED = is_installed("deformable")
BINARY = _ATTENTION_BINARY if _IS_INSTALLED else {}
REPLACED = _MODULES if _IS_INSTALLED else {}
BINARY_STAND_INS = {
    f"{name}_forward": getattr(deformable, call)
    for name, call in [
        ("ms_deform_attn", "multi_scale_deformable_attn"),
        ("deform_conv", "deform_conv2d"),
        ("modulated_deform_conv", "deform_conv2d"),
    ]
    if not _IS_INSTALLED
}
