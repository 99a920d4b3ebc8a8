"""DrivingSDK's deformable attention, aggregation and convolutions."""

from collections.abc import Callable
from typing import Any, ClassVar

import torch
from torch import Tensor

from ..calls import deformable_conv
from ..calls.deformable_conv import deform_conv2d
from ..calls.gradients import gradients
from ..calls.oversized import attention_points
from ..calls.precision import float32_under_autocast
from ..packages import deformable


def _integers(levels: Tensor) -> Tensor:
    """DrivingSDK converts any dtype."""
    return levels.int() if isinstance(levels, Tensor) and levels.dtype != torch.int64 else levels


def multi_scale_deformable_attn(
    value: Tensor,
    value_spatial_shapes: Tensor,
    value_level_start_index: Tensor,
    sampling_locations: Tensor,
    attention_weights: Tensor,
) -> Tensor:
    levels = _integers(value_spatial_shapes), _integers(value_level_start_index)
    points = attention_points(levels[0], sampling_locations, attention_weights, kept_axes=2)
    return deformable.multi_scale_deformable_attn(float32_under_autocast(value), *levels, *points)


def npu_multi_scale_deformable_attn_function(
    value: Tensor, shape: Tensor, offset: Tensor, locations: Tensor, weight: Tensor
) -> Tensor:
    return multi_scale_deformable_attn(value, shape, offset, locations, weight)


def deformable_aggregation(
    mc_ms_feat: Tensor,
    spatial_shape: Tensor,
    scale_start_index: Tensor,
    sampling_location: Tensor,
    weights: Tensor,
) -> Tensor:
    levels = _integers(spatial_shape), _integers(scale_start_index)
    return deformable.deformable_aggregation(mc_ms_feat, *levels, sampling_location, weights)


def modulated_deform_conv2d(x: Tensor, offset: Tensor, *arguments: Any, **keywords: Any) -> Tensor:
    offset = float32_under_autocast(offset)
    return deformable_conv.modulated_deform_conv2d(x, offset, *arguments, **keywords)


class _SamplingFunction:
    """`apply` goes straight to the package. The patcher borrows the two passes for mmcv's class."""

    apply: ClassVar[Callable[..., Tensor]]

    @classmethod
    def forward(cls, ctx: Any, *tensors: Tensor) -> Tensor:
        ctx.save_for_backward(*tensors)
        return cls.apply(*tensors)

    @classmethod
    def backward(cls, ctx: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:
        maps, shapes, starts, *points = ctx.saved_tensors

        def sample(maps: Tensor, *points: Tensor) -> Tensor:
            return cls.apply(maps, shapes, starts, *points)

        of_maps, *of_points = gradients(sample, grad_output, maps, *points)
        return of_maps, None, None, *of_points


class MultiScaleDeformableAttnFunction(_SamplingFunction):
    apply = staticmethod(multi_scale_deformable_attn)


class AdsDeformableAggregation(_SamplingFunction):
    apply = staticmethod(deformable_aggregation)


class DeformConv2dFunction:
    apply = staticmethod(deform_conv2d)


class ModulatedDeformConv2dFunction:
    apply = staticmethod(modulated_deform_conv2d)


NAMES = {
    "multi_scale_deformable_attn": multi_scale_deformable_attn,
    "npu_multi_scale_deformable_attn_function": npu_multi_scale_deformable_attn_function,
    "MultiScaleDeformableAttnFunction": MultiScaleDeformableAttnFunction,
    "deformable_aggregation": deformable_aggregation,
    "npu_deformable_aggregation": deformable_aggregation,
    "deform_conv2d": deform_conv2d,
    "DeformConv2dFunction": DeformConv2dFunction,
    "modulated_deform_conv2d": modulated_deform_conv2d,
    "ModulatedDeformConv2dFunction": ModulatedDeformConv2dFunction,
}
AGGREGATION_MODULE = {"AdsDeformableAggregation": AdsDeformableAggregation}
