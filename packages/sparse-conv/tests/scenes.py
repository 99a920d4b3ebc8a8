"""Sites and layers for the tests."""

import math

import torch

from driving_ops.sparse_conv import conv_map, submanifold_map
from driving_ops.sparse_conv.neighbours.reference import Window


def random_sites(count, shape, samples=2):
    """Distinct int32 sites in no order."""
    keys = torch.randperm(samples * math.prod(shape))[:count]
    return torch.stack(torch.unravel_index(keys, (samples, *shape)), 1).int()


def column(*cells):
    """Sites of one sample along the first of three axes."""
    return torch.tensor([[0, cell, 0, 0] for cell in cells], dtype=torch.int32)


def window(axes, kernel_size, stride=1, padding=0, dilation=1, transposed=False):
    sizes = kernel_size, stride, padding, dilation
    return Window(*([size] * axes if isinstance(size, int) else size for size in sizes), transposed)


def map_for(coors, shape, sizes, submanifold=False):
    if submanifold:
        return submanifold_map(coors, shape, sizes.kernel_size, sizes.dilation)
    geometry = sizes.kernel_size, sizes.stride, sizes.padding, sizes.dilation
    return conv_map(coors, shape, *geometry, transposed=sizes.transposed)


def leaves(*shapes):
    return [torch.randn(shape, requires_grad=True) for shape in shapes]
