"""`deform_conv2d` gives torchvision's results and gradients."""

from functools import partial

import pytest
import torch
from conv_layers import each_layer
from op_inputs import assert_same_step, convolve, for_convolution

from driving_ops_testing.calls import step, with_features_as

ops = pytest.importorskip("torchvision.ops")


@each_layer
@pytest.mark.parametrize("spread", [0, 2], ids=["unmoved", "moved"])
@pytest.mark.parametrize("tensors", [3, 5], ids=["plain", "with bias and mask"])
def test_as_torchvision(backend, sizes, window, spread, tensors):
    """Training starts from zero offsets, where the padding's taps lie at exactly -1."""
    inputs = for_convolution(**sizes, **window)[:tensors]
    inputs[1].detach().mul_(spread)
    theirs = partial(convolve, by=ops.deform_conv2d, **window)
    expected = step(theirs, with_features_as(inputs, torch.float64))
    assert_same_step(step(partial(convolve, **window), backend.put(inputs)), expected)
