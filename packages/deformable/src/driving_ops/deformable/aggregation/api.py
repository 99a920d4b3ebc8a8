"""The public `deformable_aggregation`."""

from torch import Tensor

from .._runtime import checks
from ..bilinear.levels import level_tensor
from . import function


def deformable_aggregation(
    features: Tensor,
    spatial_shapes: Tensor | checks.Numbers,
    level_start_index: Tensor | checks.Numbers,
    sampling_locations: Tensor,
    weights: Tensor,
) -> Tensor:
    """`[B, A, C]`: for each anchor, the weighted sum of `features` at its points, as in Sparse4D.

    A point is sampled bilinearly on every level of each camera that sees it, which means that
    0 < x < 1 and 0 < y < 1. Elsewhere it adds nothing and gets no gradient.

    Args:
        features: `[B, S, C]`, the pixels of all cameras' levels, each level line by line.
        spatial_shapes: `[N, L, 2]`, the (h, w) of each camera's levels.
        level_start_index: `[N, L]`, each level's first pixel among the S.
        sampling_locations: `[B, A, P, N, 2]` of (x, y). An image reaches from 0 to 1.
        weights: `[B, A, P, N, L, G]`. Each of the G weighs a run of C / G channels.

    The three float tensors may differ in dtype, and each has a first derivative. The result has the
    dtype of `features`.
    """
    checks.tensors(features=features, sampling_locations=sampling_locations, weights=weights)
    return function.aggregation(
        features,
        level_tensor("spatial_shapes", spatial_shapes, features.device),
        level_tensor("level_start_index", level_start_index, features.device),
        sampling_locations,
        weights,
    )
