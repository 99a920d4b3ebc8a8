"""Seeded training inputs for the three ops, and the comparison with their references."""

from functools import partial

import pytest
import torch
from gather_inputs import REFERENCES, aggregation_inputs, attention_inputs

from driving_ops.deformable import (
    deform_conv2d,
    deformable_aggregation,
    multi_scale_deformable_attn,
)
from driving_ops.deformable.convolution import reference
from driving_ops_testing.calls import step, tensors_in, with_features_as
from driving_ops_testing.compare import assert_close


def trainable(*inputs):
    return [tensor.detach().requires_grad_(tensor.is_floating_point()) for tensor in inputs]


def for_attention(*counts, **sizes):
    return trainable(*attention_inputs(*counts, **sizes))


def for_aggregation(*counts, **sizes):
    return trainable(*aggregation_inputs(*counts, **sizes))


def for_convolution(
    batch=2, channels=(8, 6), size=(4, 5), kernel=(3, 2), groups=1, offset_groups=1, **window
):
    """Input, offset, weight, bias and mask. `window` has pairs for stride, padding and dilation."""
    outputs = torch.conv2d(torch.empty(1, 1, *size), torch.empty(1, 1, *kernel), **window).shape[2:]
    taps = offset_groups * kernel[0] * kernel[1]
    shapes = (
        (batch, channels[0], *size),
        (batch, 2 * taps, *outputs),
        (channels[1], channels[0] // groups, *kernel),
        (channels[1],),
        (batch, taps, *outputs),
    )
    return trainable(*map(torch.randn, shapes))


def convolve(input, offset, weight, bias=None, mask=None, by=deform_conv2d, **window):
    return by(input, offset, weight, bias, mask=mask, **window)


def reference_for(call):
    if isinstance(call, partial):
        return partial(reference_for(call.func), **call.keywords)
    return partial(convolve, by=reference.deform_conv2d) if call is convolve else REFERENCES[call]


def assert_same_step(actual, expected):
    """Each tensor within the error of summing some dozens of terms as large as its largest."""
    for mine, theirs in zip(tensors_in(actual), tensors_in(expected), strict=True):
        largest = theirs.detach().nan_to_num(0, 0, 0).abs().max().item() if theirs.numel() else 0
        assert_close(mine, theirs, terms=8, scale=max(largest, 1))


def assert_as_reference(backend, call, inputs):
    """The result and the gradients."""
    expected = step(reference_for(call), with_features_as(inputs, torch.float64))
    assert_same_step(step(call, backend.put(inputs)), expected)


_WITH_LEVELS = [
    pytest.param(multi_scale_deformable_attn, for_attention, id="attention"),
    pytest.param(deformable_aggregation, for_aggregation, id="aggregation"),
]
each_op_with_levels = pytest.mark.parametrize(("call", "make"), _WITH_LEVELS)
each_op = pytest.mark.parametrize(
    ("call", "make"), [*_WITH_LEVELS, pytest.param(convolve, for_convolution, id="convolution")]
)
