"""The package's public calls, for the conformance suite."""

import math

from scenes import leaves, random_sites, window

from driving_ops import sparse_conv as package
from driving_ops.sparse_conv import conv_map, sparse_conv, sparse_max_pool, submanifold_map
from driving_ops.sparse_conv.neighbours.reference import Window, output_sites
from driving_ops.sparse_conv.sparse_conv import reference as conv
from driving_ops.sparse_conv.sparse_max_pool import reference as pool
from driving_ops_testing.sample import Sample

_GRID, _PLANE = (3, 4, 5), (7, 8)
_SAME, _DOWN, _HALVE = Window.submanifold((3, 1, 3), (1, 1, 1)), window(2, 3, 2, 1), window(2, 2, 2)


def _inputs(shape, *parameters):
    def make(size):
        count = 20 + 7 * size
        return random_sites(count, shape, 2 + size // 4), *leaves((count, 5), *parameters)

    return make


def _has_a_dense_form(shape):
    """A dense grid has one value a cell, and multiplies its empty cells by the weights too.

    torch's convolutions also need a channel.
    """

    def check(coors, features, *parameters):
        bounds = coors.new_tensor([20, *shape])
        inside = bool(((coors >= 0) & (coors < bounds)).all())
        usable = all(x.numel() and math.isfinite(x.detach().sum()) for x in parameters)
        return inside and usable and len(set(map(tuple, coors.tolist()))) == len(coors)

    return check


def _submanifold(coors, features, weight, bias):
    neighbours = submanifold_map(coors, _GRID, (3, 1, 3))
    return neighbours.coors, sparse_conv(features, weight, neighbours, bias)


def _dense_submanifold(coors, features, weight, bias):
    return coors.int(), conv.sparse_conv(features, weight, coors, _GRID, _SAME, coors) + bias


def _strided(coors, features, weight):
    neighbours = conv_map(coors, _PLANE, 3, 2, 1)
    return neighbours.coors, sparse_conv(features, weight, neighbours)


def _dense_strided(coors, features, weight):
    outputs, _ = output_sites(coors, _PLANE, _DOWN)
    return outputs, conv.sparse_conv(features, weight, coors, _PLANE, _DOWN, outputs)


def _down_and_back(coors, features, weight):
    neighbours = conv_map(coors, _PLANE, 2, 2)
    return sparse_conv(sparse_max_pool(features, neighbours), weight, neighbours.inverse())


def _dense_down_and_back(coors, features, weight):
    outputs, shape = output_sites(coors, _PLANE, _HALVE)
    pooled = pool.sparse_max_pool(features, coors, _HALVE, outputs)
    return conv.inverse_conv(pooled, weight, outputs, shape, _HALVE, coors)


SAMPLES = [
    Sample(
        "submanifold_map sparse_conv",
        _submanifold,
        _dense_submanifold,
        _inputs(_GRID, (6, 3, 1, 3, 5), (6,)),
        derivatives=2,
        follows_autocast=True,
        well_posed=_has_a_dense_form(_GRID),
    ),
    Sample(
        "conv_map sparse_conv",
        _strided,
        _dense_strided,
        _inputs(_PLANE, (6, 3, 3, 5)),
        derivatives=2,
        fixed_shape=False,
        follows_autocast=True,
        well_posed=_has_a_dense_form(_PLANE),
    ),
    Sample(
        "sparse_max_pool NeighbourMap.inverse",
        _down_and_back,
        _dense_down_and_back,
        _inputs(_PLANE, (6, 2, 2, 5)),
        derivatives=1,
        fixed_shape=False,
        follows_autocast=True,
        well_posed=_has_a_dense_form(_PLANE),
    ),
]
WITHOUT_SAMPLE = {
    name: "holds these calls' arguments, and has tests of its own"
    for name in package.__all__
    if name.startswith(("Sparse", "SubM"))
}
