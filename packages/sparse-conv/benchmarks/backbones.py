"""Chains of sparse convolutions, and the two backbones as such chains."""

from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor

from driving_ops.sparse_conv import conv_map, sparse_conv, submanifold_map

Triple = tuple[int, int, int]


class Layer(NamedTuple):
    """Without a stride it is submanifold, and shares the map of a submanifold layer before it."""

    channels: int
    stride: Triple | None = None
    padding: Triple = (1, 1, 1)
    kernel_size: Triple = (3, 3, 3)


def backbone(widths: Sequence[int], layers_per_stage: Sequence[int]) -> list[Layer]:
    """Four stages, each at half the resolution of the one before, and a last halving of height."""
    layers = []
    for stage, (width, count) in enumerate(zip(widths, layers_per_stage, strict=True)):
        if stage:
            layers.append(Layer(width, (2, 2, 2), (int(stage < 3), 1, 1)))
        layers += [Layer(width)] * count
    return [*layers, Layer(128, (2, 1, 1), (0, 0, 0), (3, 1, 1))]


def needs_new_map(layers: Sequence[Layer], index: int) -> bool:
    return index == 0 or bool(layers[index].stride or layers[index - 1].stride)


def convolve(
    features: Tensor,
    coors: Tensor,
    weights: Sequence[Tensor],
    shape: Sequence[int],
    layers: Sequence[Layer],
) -> Tensor:
    """The maps and the convolutions, with nothing between them."""
    for index, (layer, weight) in enumerate(zip(layers, weights, strict=True)):
        if layer.stride:
            neighbours = conv_map(coors, shape, layer.kernel_size, layer.stride, layer.padding)
        elif needs_new_map(layers, index):
            neighbours = submanifold_map(coors, shape, layer.kernel_size)
        features = sparse_conv(features, weight, neighbours)
        coors, shape = neighbours.coors, neighbours.shape
    return features
