"""Arguments that are larger than a deformable op needs.

The libraries' kernels do not check, and read such a tensor's first numbers as if it had the right
shape. Released models were trained that way, so their checkpoints need the same reading.
"""

import math
from collections.abc import Sequence

from torch import Tensor


def read_as(tensor: Tensor, shape: Sequence[int], kept_axes: int) -> Tensor:
    """The reading starts anew at each place along the first `kept_axes` axes."""
    return tensor.flatten(kept_axes)[..., : math.prod(shape[kept_axes:])].reshape(*shape)


def attention_points(
    shapes: Tensor, locations: Tensor, weights: Tensor, kept_axes: int
) -> tuple[Tensor, Tensor]:
    """UniAD's map head has points for four levels, and one map."""
    is_well_formed = weights.ndim == 5 and locations.shape == (*weights.shape, 2)
    if not is_well_formed or weights.shape[3] <= len(shapes):
        return locations, weights
    shape = *weights.shape[:3], len(shapes), weights.shape[4]
    return read_as(locations, (*shape, 2), kept_axes), read_as(weights, shape, kept_axes)
