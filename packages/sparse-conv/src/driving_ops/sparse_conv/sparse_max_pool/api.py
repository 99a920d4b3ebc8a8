"""The public `sparse_max_pool`."""

from torch import Tensor

from .._runtime import checks
from ..neighbours.neighbour_map import NeighbourMap, check_neighbours
from . import function


def sparse_max_pool(features: Tensor, neighbours: NeighbourMap) -> Tensor:
    """`[M, C]`: each channel's maximum over the sites under an output's kernel.

    Cells without a site take no part, so a maximum can be negative. An output with no site under
    it, which only an inverse map has, is zero. NaN counts as the greatest value.

    Of equal values, the first in the kernel gets the gradient, as in torch's dense pooling.

    Args:
        features: `[N, C]`, a row for each input site of the map.
        neighbours: from `submanifold_map`, `conv_map` or `NeighbourMap.inverse`.
    """
    checks.tensors(features=features)
    check_neighbours(neighbours)
    return function.sparse_max_pool(features, neighbours._table, neighbours._reverse)[0]
