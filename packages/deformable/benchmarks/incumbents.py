"""The deformable ops as mmcv, torchvision and DrivingSDK ship them."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

from driving_ops.deformable import (
    deform_conv2d,
    deformable_aggregation,
    multi_scale_deformable_attn,
)
from driving_ops_testing.bench.incumbent import (
    Arguments,
    Incumbent,
    alike,
    mmcv_ops,
    mx_driving,
    require,
)
from driving_ops_testing.bench.timing import Call

_IM2COL_STEP = 64  # the default of mmcv's attention module


def _mmcv_attention(call: Arguments) -> Call:
    function = import_module("mmcv.ops.multi_scale_deform_attn").MultiScaleDeformableAttnFunction
    return partial(function.apply, *vars(call).values(), _IM2COL_STEP)


def _mx_sampling(name: str, call: Arguments) -> Call:
    maps, shapes, starts, *points = vars(call).values()
    return partial(getattr(mx_driving(), name), maps, shapes.int(), starts.int(), *points)


def _convolution(library: Callable[[], Any], call: Arguments) -> Call:
    """mmcv and DrivingSDK have a function with a mask and one without, and take the groups."""
    groups = call.input.shape[1] // call.weight.shape[1]
    offset_groups = call.offset.shape[1] // (2 * call.weight[0, 0].numel())
    sizes = call.stride, call.padding, call.dilation, groups, offset_groups
    if call.mask is None:
        require(call.bias is None, "bias without a mask")
        return partial(library().deform_conv2d, call.input, call.offset, call.weight, *sizes)
    tensors = call.input, call.offset, call.mask, call.weight, call.bias
    return partial(library().modulated_deform_conv2d, *tensors, *sizes)


_torchvision_ops = partial(import_module, "torchvision.ops")

INCUMBENTS = [
    Incumbent("mmcv", ["cuda"], multi_scale_deformable_attn, _mmcv_attention),
    Incumbent("mmcv", ["cuda"], deform_conv2d, partial(_convolution, mmcv_ops)),
    Incumbent(
        "torchvision", ["cuda", "cpu"], deform_conv2d, alike(_torchvision_ops, "deform_conv2d")
    ),
    Incumbent("mx_driving", ["npu"], deform_conv2d, partial(_convolution, mx_driving)),
    *(
        Incumbent("mx_driving", ["npu"], function, partial(_mx_sampling, function.__name__))
        for function in (multi_scale_deformable_attn, deformable_aggregation)
    ),
]
