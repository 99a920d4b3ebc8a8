"""The public `sparse_conv`."""

from torch import Tensor

from .._runtime import checks
from .._runtime.conv_precision import as_autocast_wants
from ..neighbours.neighbour_map import NeighbourMap, check_neighbours
from . import function


def sparse_conv(
    features: Tensor, weight: Tensor, neighbours: NeighbourMap, bias: Tensor | None = None
) -> Tensor:
    """`[M, Cout]`: what torch's dense `conv3d` or `conv2d` gives at the outputs of `neighbours`.

    Cells without a site count as zeros. For a transposed map or an inverse, the dense form is
    `conv_transpose3d` or `conv_transpose2d`.

    Args:
        features: `[N, Cin]`, a row for each input site of the map.
        weight: `[Cout, *kernel_size, Cin]`, in the dtype of `features`. Under autocast both take
            its dtype.
        neighbours: from `submanifold_map`, `conv_map` or `NeighbourMap.inverse`.
        bias: `[Cout]`, in any float dtype.

    `features`, `weight` and `bias` have first and second derivatives.
    """
    checks.tensors(features=features, weight=weight)
    if bias is not None:
        checks.tensors(bias=bias)
    check_neighbours(neighbours)
    checks.shapes(("weight", weight, ("Cout", *neighbours._kernel_size, "Cin")))
    weight = as_autocast_wants(weight).flatten(1, -2)
    return function.sparse_conv(
        as_autocast_wants(features), weight, bias, neighbours._table, neighbours._reverse
    )
