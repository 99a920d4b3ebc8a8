"""The public `multi_scale_deformable_attn`."""

from torch import Tensor

from .._runtime import checks
from ..bilinear.levels import level_tensor
from . import function


def multi_scale_deformable_attn(
    value: Tensor,
    spatial_shapes: Tensor | checks.Numbers,
    level_start_index: Tensor | checks.Numbers,
    sampling_locations: Tensor,
    attention_weights: Tensor,
) -> Tensor:
    """`[B, Q, H * D]`: for each query and head, the weighted sum of `value` at its points.

    Sampling is bilinear, with zeros outside a map. A point whose location is not finite, or whose
    four pixels are all outside, adds nothing and gets no gradient.

    Args:
        value: `[B, S, H, D]`, the pixels of all levels, each level line by line.
        spatial_shapes: `[L, 2]`, each level's (h, w).
        level_start_index: `[L]`, each level's first pixel among the S.
        sampling_locations: `[B, Q, H, L, P, 2]` of (x, y). A map reaches from 0 to 1, so the centre
            of column i is at `(i + 0.5) / w`.
        attention_weights: `[B, Q, H, L, P]`.

    The three float tensors may differ in dtype, and each has a first derivative. The result has the
    dtype of `value`.
    """
    checks.tensors(
        value=value, sampling_locations=sampling_locations, attention_weights=attention_weights
    )
    return function.attention(
        value,
        level_tensor("spatial_shapes", spatial_shapes, value.device),
        level_tensor("level_start_index", level_start_index, value.device),
        sampling_locations,
        attention_weights,
        False,
    )
