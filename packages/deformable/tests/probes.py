"""Each op as a reader of one map: `probe(image [h, w], places [N, 2], weights [N]) -> [N]`.

Places are (x, y) in pixels. They reach the kernels exactly if h and w are powers of two.
"""

import pytest
import torch

from driving_ops.deformable import (
    deform_conv2d,
    deformable_aggregation,
    multi_scale_deformable_attn,
)


def _as_level(image, places):
    height, width = image.shape
    return [[height, width]], [0], (places + 0.5) / places.new_tensor([width, height])


def by_attention(image, places, weights):
    shapes, starts, locations = _as_level(image, places)
    points = locations.view(1, -1, 1, 1, 1, 2), weights.view(1, -1, 1, 1, 1)
    return multi_scale_deformable_attn(image.view(1, -1, 1, 1), shapes, starts, *points).flatten()


def by_aggregation(image, places, weights):
    shapes, starts, locations = _as_level(image, places)
    points = locations.view(1, -1, 1, 1, 2), weights.view(1, -1, 1, 1, 1, 1)
    return deformable_aggregation(image.view(1, -1, 1), [shapes], [starts], *points).flatten()


def by_convolution(image, places, weights):
    """A sample for each point, with one tap and one output."""
    images, offset = image.expand(len(places), 1, -1, -1), places.flip(1).view(-1, 2, 1, 1)
    one, mask = image.new_ones(1, 1, 1, 1), weights.view(-1, 1, 1, 1)
    return deform_conv2d(images, offset, one, stride=image.shape, mask=mask).flatten()


def read(backend, probe, image, places, weights=None, grad=None):
    """The values, and the gradients of the image, the places and the weights."""
    ones = [1.0] * len(places)
    given = (image, places, weights or ones)
    leaves = backend.put([torch.as_tensor(value).float().requires_grad_() for value in given])
    values = probe(*leaves)
    grads = torch.autograd.grad(values, leaves, values.new_tensor(grad or ones))
    return [tensor.tolist() for tensor in (values, *grads)]


each_probe = pytest.mark.parametrize("probe", [by_attention, by_aggregation, by_convolution])
