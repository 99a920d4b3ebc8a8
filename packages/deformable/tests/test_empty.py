"""Any dimension may be empty, in both passes."""

import pytest
import torch
from op_inputs import convolve, for_aggregation, for_attention, for_convolution

from driving_ops.deformable import deformable_aggregation, multi_scale_deformable_attn
from driving_ops_testing.calls import differentiable, step
from driving_ops_testing.compare import assert_identical


def assert_all_zero(backend, call, inputs, shape):
    zeros = torch.zeros(shape), [torch.zeros_like(leaf) for leaf in differentiable(inputs)]
    assert_identical(step(call, backend.put(inputs)), zeros)


@pytest.mark.parametrize(
    ("sizes", "shape"),
    [
        ({"batch": 0}, (0, 3, 64)),
        ({"queries": 0}, (1, 0, 64)),
        ({"heads": 0}, (1, 3, 0)),
        ({"depth": 0}, (1, 3, 0)),
        ({"points": 0}, (1, 3, 64)),
        ({"sizes": ()}, (1, 3, 64)),
        ({"sizes": ((0, 3), (2, 0))}, (1, 3, 64)),
    ],
    ids=str,
)
def test_attention(backend, sizes, shape):
    assert_all_zero(backend, multi_scale_deformable_attn, for_attention(**sizes), shape)


@pytest.mark.parametrize(
    ("sizes", "shape"),
    [
        ({"batch": 0}, (0, 2, 256)),
        ({"anchors": 0}, (1, 0, 256)),
        ({"points": 0}, (1, 2, 256)),
        ({"cameras": 0}, (1, 2, 256)),
        ({"depth": 0}, (1, 2, 0)),
        ({"sizes": ()}, (1, 2, 256)),
        ({"sizes": ((0, 3), (2, 0))}, (1, 2, 256)),
    ],
    ids=str,
)
def test_aggregation(backend, sizes, shape):
    assert_all_zero(backend, deformable_aggregation, for_aggregation(**sizes), shape)


@pytest.mark.parametrize(
    ("sizes", "shape"),
    [({"batch": 0}, (0, 6, 2, 4)), ({"channels": (8, 0)}, (2, 0, 2, 4))],
    ids=str,
)
def test_convolution(backend, sizes, shape):
    assert_all_zero(backend, convolve, for_convolution(**sizes), shape)


@pytest.mark.parametrize("axis", [2, 3])
def test_convolution_of_nothing_but_padding_gives_the_bias(backend, axis):
    image, *others = for_convolution(size=(1, 1), kernel=(1, 1), padding=1)
    image = image.detach().narrow(axis, 0, 0).requires_grad_()
    offset, weight, bias, mask = (t.detach() for t in others)
    offset, mask = (t.narrow(axis, 0, 2).requires_grad_() for t in (offset, mask))
    inputs = backend.put(image, offset, weight.requires_grad_(), bias, mask)
    result, grads = step(lambda *given: convolve(*given, padding=1), inputs)
    assert_identical(result, bias[:, None, None].expand(2, 6, *offset.shape[2:]))
    assert_identical(grads, [torch.zeros_like(leaf) for leaf in differentiable(inputs)])
