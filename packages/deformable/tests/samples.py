"""The package's public calls, for the conformance suite."""

import torch
from gather_inputs import packed_levels

from driving_ops.deformable import (
    deform_conv2d,
    deformable_aggregation,
    multi_scale_deformable_attn,
)
from driving_ops.deformable.aggregation import reference as aggregation
from driving_ops.deformable.attention import reference as attention
from driving_ops.deformable.convolution import reference as convolution
from driving_ops_testing.sample import Sample


def _levels(*sizes):
    shapes, starts, pixels = packed_levels(sizes)
    return shapes.int(), starts.int(), pixels


def _leaves(*tensors):
    return [tensor.requires_grad_() for tensor in tensors]


def _attention_inputs(size):
    shapes, starts, pixels = _levels((4, 5), (2, 3))
    points = (2, 3 + size, 3, 2, 2)
    value, locations, weights = _leaves(
        torch.randn(2, pixels, 3, 12), torch.rand(*points, 2) * 1.4 - 0.2, torch.rand(points)
    )
    return value, shapes, starts, locations, weights


def _aggregation_inputs(size):
    shapes, starts, pixels = _levels((4, 5), (2, 3), (3, 4), (2, 2))
    views = (2, 3 + size, 3, 2)
    features, locations, weights = _leaves(
        torch.randn(2, pixels, 36), torch.rand(*views, 2) * 1.4 - 0.2, torch.rand(*views, 2, 3)
    )
    return features, shapes.view(2, 2, 2), starts.view(2, 2), locations, weights


def _convolution_inputs(size):
    outputs = (3 + size, 3)
    shapes = (2, 8, 3 + size, 5), (2, 24, *outputs), (6, 4, 3, 2), (6,), (2, 12, *outputs)
    return tuple(_leaves(*map(torch.randn, shapes)))


def _strided(convolve):
    return lambda x, offset, weight, bias, mask: convolve(
        x, offset, weight, bias, (1, 2), 1, 1, mask
    )


def _no_infinite_weights(*inputs):
    """An infinite weight or mask gives inf or NaN, by whether pixels are mixed or weighed first."""
    return not inputs[-1].isinf().any()


SAMPLES = [
    Sample(
        "multi_scale_deformable_attn",
        multi_scale_deformable_attn,
        attention.multi_scale_deformable_attn,
        _attention_inputs,
        derivatives=1,
        onnx=True,
        well_posed=_no_infinite_weights,
    ),
    Sample(
        "deformable_aggregation",
        deformable_aggregation,
        aggregation.deformable_aggregation,
        _aggregation_inputs,
        derivatives=1,
        onnx=True,
        well_posed=_no_infinite_weights,
    ),
    Sample(
        "deform_conv2d",
        _strided(deform_conv2d),
        _strided(convolution.deform_conv2d),
        _convolution_inputs,
        derivatives=1,
        onnx=True,
        follows_autocast=True,
        torch_products=True,
        well_posed=_no_infinite_weights,
    ),
]
