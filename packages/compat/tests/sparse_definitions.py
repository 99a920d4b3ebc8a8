"""Sparse layers with weights `[*kernel, Cin, Cout]`, as lists of pairs of rows for each tap.

mmcv's and DrivingSDK's kernels both send the input at cell i through tap t to the output o for
which i = o * stride - padding + t * dilation, and number the taps with the last axis fastest.
"""

from itertools import product

import torch


def sites(count, shape, samples=2):
    """In no order."""
    every = torch.ones(samples, *shape).nonzero().int()
    return every[torch.randperm(len(every))[:count]]


def pairs(coors, grid, kernel, stride, padding, dilation=1, transposed=False, only=None):
    """The outputs, which are sorted unless `only` lists them, and each (tap, input, output)."""
    stride, padding, dilation = map(torch.tensor, (stride, padding, dilation))
    reached = []
    for tap, place in enumerate(product(*map(range, kernel))):
        shift = torch.tensor(place) * dilation - padding
        cells = coors[:, 1:] * stride + shift if transposed else (coors[:, 1:] - shift) / stride
        valid = ((cells % 1 == 0) & (cells >= 0) & (cells < torch.tensor(grid))).all(1)
        found = torch.cat([coors[:, :1], cells.int()], 1).tolist()
        reached += [(tap, row, tuple(found[row])) for row in valid.nonzero()[:, 0].tolist()]
    outputs = sorted({site for *_, site in reached}) if only is None else only.tolist()
    rows = {tuple(site): row for row, site in enumerate(outputs)}
    listed = [(tap, row, rows[site]) for tap, row, site in reached if site in rows]
    return torch.tensor(outputs, dtype=torch.int32).view(-1, coors.shape[1]), listed


def submanifold_pairs(coors, grid, kernel):
    return pairs(coors, grid, kernel, 1, [size // 2 for size in kernel], only=coors)


def backwards(listed):
    return [(tap, output, row) for tap, row, output in listed]


def convolve(features, weight, outputs, listed, bias=0):
    tap, row, output = torch.tensor(listed, dtype=torch.long).view(-1, 3).T
    terms = (features.double()[row, :, None] * weight.double().flatten(0, -3)[tap]).sum(1)
    sums = terms.new_zeros(len(outputs), weight.shape[-1]).index_add(0, output, terms)
    return (sums + bias).to(features.dtype)


def max_pool(features, outputs, listed):
    """mmcv's, which starts from zero."""
    _, row, output = torch.tensor(listed, dtype=torch.long).view(-1, 3).T
    zeros = features.new_zeros(len(outputs), features.shape[1])
    places = output[:, None].expand(-1, features.shape[1])
    return zeros.scatter_reduce(0, places, features[row], "amax")


def run(layer, tensor, **parameters):
    """The features, sites and grid that `layer` gives with these parameters."""
    result = torch.func.functional_call(layer, parameters, (tensor,))
    return result.features, result.indices, torch.tensor(result.spatial_shape)
