"""DrivingSDK's deformable ops, against what its kernels would give."""

from importlib import import_module

import deformable_definitions as theirs
import mx_driving as sdk
import pytest
import torch
from deformable_definitions import (
    SETTINGS,
    aggregation_inputs,
    attention_inputs,
    convolution_inputs,
)
from mx_driving.ops.npu_deformable_aggregation import AdsDeformableAggregation

OWN_MODULES = {
    "multi_scale_deformable_attn": """
        multi_scale_deformable_attn npu_multi_scale_deformable_attn_function
        MultiScaleDeformableAttnFunction
    """,
    "npu_deformable_aggregation": "deformable_aggregation npu_deformable_aggregation",
    "deform_conv2d": "deform_conv2d DeformConv2dFunction",
    "modulated_deform_conv2d": "modulated_deform_conv2d ModulatedDeformConv2dFunction",
}


def borrowing(function):
    """Another Function with this one's passes, as DrivingSDK's patcher makes of mmcv's."""
    passes = {name: staticmethod(getattr(function, name)) for name in ("forward", "backward")}
    return type("Borrower", (torch.autograd.Function,), passes).apply


@pytest.mark.parametrize("module", OWN_MODULES)
def test_the_ways_to_import_a_name(module):
    for name in OWN_MODULES[module].split():
        for path in ("mx_driving.fused", f"mx_driving.ops.{module}"):
            assert getattr(import_module(path), name) is getattr(sdk, name)


@pytest.mark.parametrize(
    "call",
    [
        sdk.multi_scale_deformable_attn,
        sdk.npu_multi_scale_deformable_attn_function,
        sdk.MultiScaleDeformableAttnFunction.apply,
        borrowing(sdk.MultiScaleDeformableAttnFunction),
    ],
)
def test_attention(agree, some, call):
    agree(call, theirs.attention, *attention_inputs(some(5)), atol=1e-4)


def test_attention_with_points_for_more_levels_than_maps(agree):
    """The kernel finds each query's points, and reads on from there across heads and levels."""

    def as_the_kernel_indexes(value, shapes, starts, locations, weights):
        place = torch.arange(3 * 5).view(3, 5, 1, 1, 1) * 24 + torch.arange(12).view(2, 2, 3)
        points = locations.view(-1, 2)[place], weights.view(-1)[place]
        return theirs.attention(value, shapes, starts, *points)

    given = attention_inputs(levels=4)
    agree(sdk.multi_scale_deformable_attn, as_the_kernel_indexes, *given, atol=1e-4)


@pytest.mark.parametrize(
    "call",
    [
        sdk.deformable_aggregation,
        sdk.npu_deformable_aggregation,
        AdsDeformableAggregation.apply,
        borrowing(AdsDeformableAggregation),
    ],
)
def test_aggregation(agree, some, call):
    agree(call, theirs.aggregation, *aggregation_inputs(some(5)), atol=1e-4)


def test_levels_may_come_as_floats(agree):
    for call, definition, (maps, shapes, starts, *points) in [
        (sdk.multi_scale_deformable_attn, theirs.attention, attention_inputs()),
        (sdk.deformable_aggregation, theirs.aggregation, aggregation_inputs()),
    ]:
        agree(call, definition, maps, shapes.float(), starts.float(), *points, atol=1e-4)


@pytest.mark.parametrize("call", [sdk.deform_conv2d, sdk.DeformConv2dFunction.apply])
def test_deform_conv2d(agree, call):
    x, offset, _, weight, _ = convolution_inputs()
    agree(call, theirs.plain, x, offset, weight, *SETTINGS, atol=1e-4)


@pytest.mark.parametrize(
    "call", [sdk.modulated_deform_conv2d, sdk.ModulatedDeformConv2dFunction.apply]
)
def test_modulated_deform_conv2d_adds_its_bias(agree, call):
    agree(call, theirs.modulated, *convolution_inputs(), *SETTINGS, atol=1e-4)


def test_the_convolutions_keywords(backend):
    given = backend.put(list(convolution_inputs()))
    names = "x offset mask weight bias stride padding dilation groups deformable_groups"
    keywords = dict(zip(names.split(), [*given, *SETTINGS], strict=True))
    by_name = sdk.modulated_deform_conv2d(**keywords)
    assert torch.equal(by_name, sdk.modulated_deform_conv2d(*given, *SETTINGS))


@pytest.mark.parametrize(
    ("call", "make_inputs", "settings"),
    [
        (sdk.multi_scale_deformable_attn, attention_inputs, ()),
        (sdk.modulated_deform_conv2d, convolution_inputs, SETTINGS),
    ],
)
def test_what_autocast_runs_in_float32(backend, call, make_inputs, settings):
    def cast(tensors, dtype):
        return [x.to(dtype) if x.is_floating_point() else x for x in tensors]

    halves = cast(backend.put(list(make_inputs())), torch.bfloat16)
    assert call(*halves, *settings).dtype == torch.bfloat16
    with torch.autocast(halves[0].device.type, torch.bfloat16):
        result = call(*halves, *settings)
    torch.testing.assert_close(result, call(*cast(halves, torch.float32), *settings))
