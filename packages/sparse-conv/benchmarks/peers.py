"""The same results from plain PyTorch, and from libraries with spconv's modules."""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

import torch
from backbones import Layer, needs_new_map
from torch import Tensor

# For each tap: the input rows that it reads, and the output rows that they go to.
Pairs = list[tuple[Tensor, Tensor]]


def _keys(coors: Tensor, shape: Sequence[int]) -> Tensor:
    keys = coors[:, 0].long()
    for axis, cells in enumerate(shape):
        keys = keys * cells + coors[:, 1 + axis]
    return keys


def _reached(coors: Tensor, shape: Sequence[int], layer: Layer) -> tuple[Tensor, Tensor, list[int]]:
    """`[taps, N]`: the key of each site's output, and whether it exists. And their grid."""
    keys, grid = coors[None, :, 0].long(), []
    exists = torch.ones_like(keys, dtype=torch.bool)
    sizes = zip(shape, layer.kernel_size, layer.stride or (1, 1, 1), layer.padding, strict=True)
    for axis, (cells, taps, stride, padding) in enumerate(sizes):
        grid.append((cells + 2 * padding - taps) // stride + 1)
        start = coors[:, 1 + axis] + padding - torch.arange(taps).to(coors)[:, None]
        fits = (start >= 0) & (start < grid[-1] * stride) & (start % stride == 0)
        keys = (keys[:, None] * grid[-1] + start // stride).flatten(0, 1)
        exists = (exists[:, None] & fits).flatten(0, 1)
    return keys, exists, grid


def _submanifold_pairs(coors: Tensor, shape: Sequence[int], layer: Layer) -> Pairs:
    sites, rows = _keys(coors, shape).sort()
    keys, exists, _ = _reached(coors[rows], shape, layer)
    half = len(keys) // 2  # the other half of the kernel has the same pairs, turned round
    places = torch.searchsorted(sites, keys[:half]).clamp_(max=len(sites) - 1)
    found = exists[:half] & (sites[places] == keys[:half])
    pairs = [(rows[hit], rows[place[hit]]) for hit, place in zip(found, places, strict=True)]
    every_row = torch.arange(len(rows), device=rows.device)
    return [*pairs, (every_row, every_row), *((b, a) for a, b in pairs[::-1])]


def strided_pairs(
    coors: Tensor, shape: Sequence[int], layer: Layer
) -> tuple[Pairs, Tensor, list[int]]:
    keys, exists, grid = _reached(coors, shape, layer)
    sites, outputs = keys[exists].unique(return_inverse=True)
    counts = exists.sum(1).tolist()
    pairs = zip(exists.nonzero()[:, 1].split(counts), outputs.split(counts), strict=True)
    samples = int(coors[:, 0].max()) + 1
    return list(pairs), torch.stack(torch.unravel_index(sites, (samples, *grid)), 1).int(), grid


def _spread(rows: Tensor, matrices: Tensor, pairs: Pairs, count: int) -> Tensor:
    result = rows.new_zeros(count, matrices.shape[2])
    for matrix, (sources, targets) in zip(matrices, pairs, strict=True):
        result.index_add_(0, targets, rows.index_select(0, sources) @ matrix)
    return result


class _ByPairs(torch.autograd.Function):
    """With its own backward pass, since autograd would fill a whole gradient for every tap."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, matrices: Tensor, pairs: Pairs, count: int) -> Tensor:
        ctx.save_for_backward(rows, matrices)
        ctx.pairs = pairs
        return _spread(rows, matrices, pairs, count)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None, None]:
        rows, matrices = ctx.saved_tensors
        turned = [(targets, sources) for sources, targets in ctx.pairs]
        products = [rows.index_select(0, a).T @ grad.index_select(0, b) for a, b in ctx.pairs]
        return _spread(grad, matrices.mT, turned, len(rows)), torch.stack(products), None, None


_by_pairs: Callable[..., Tensor] = _ByPairs.apply


def convolve(
    features: Tensor,
    coors: Tensor,
    weights: Sequence[Tensor],
    shape: Sequence[int],
    layers: Sequence[Layer],
) -> Tensor:
    for index, (layer, weight) in enumerate(zip(layers, weights, strict=True)):
        if layer.stride:
            pairs, coors, shape = strided_pairs(coors, shape, layer)
        elif needs_new_map(layers, index):
            pairs = _submanifold_pairs(coors, shape, layer)
        matrices = weight.flatten(1, 3).permute(1, 2, 0).contiguous()
        features = _by_pairs(features, matrices, pairs, len(coors))
    return features


def max_pool(features: Tensor, coors: Tensor, shape: Sequence[int]) -> Tensor:
    """Over cubes of two cells, on a grid of even sizes."""
    halved = torch.cat([coors[:, :1], coors[:, 1:] // 2], 1)
    sites, outputs = _keys(halved, shape).unique(return_inverse=True)
    pooled = features.new_zeros(len(sites), features.shape[1])
    index = outputs[:, None].expand_as(features)
    return pooled.scatter_reduce(0, index, features, "amax", include_self=False)


def with_modules(
    library: str,
    features: Tensor,
    coors: Tensor,
    weights: Sequence[Tensor],
    shape: Sequence[int],
    layers: Sequence[Layer],
) -> Callable[[], Tensor]:
    """The chain from the modules of `library`. After a stride, the result's rows are sorted."""
    spconv, modules, key = import_module(library), [], ""
    for index, (layer, weight) in enumerate(zip(layers, weights, strict=True)):
        key = str(index) if needs_new_map(layers, index) else key
        kind = spconv.SparseConv3d if layer.stride else spconv.SubMConv3d
        sizes = layer.kernel_size, layer.stride or 1, layer.padding
        module = kind(weight.shape[-1], layer.channels, *sizes, bias=False, indice_key=key)
        del module.weight  # a plain tensor cannot replace a parameter
        module.weight = weight
        modules.append(module)
    network, samples = spconv.SparseSequential(*modules), int(coors[:, 0].max()) + 1

    def run() -> Tensor:
        result = network(spconv.SparseConvTensor(features, coors, list(shape), samples))
        rows: Tensor = result.features
        if any(layer.stride for layer in layers):
            return rows.index_select(0, _keys(result.indices, result.spatial_shape).argsort())
        return rows

    return run
