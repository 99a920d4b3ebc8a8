"""The public `three_interpolate`."""

from torch import Tensor

from .._runtime import checks
from .._runtime.dtypes import sum_dtype
from .function import interpolate_op


def three_interpolate(features: Tensor, indices: Tensor, weight: Tensor) -> Tensor:
    """Gives each target the weighted sum of three points' features, without storing the three.

    Args:
        features: `[B, C, M]`; float32, float16, bfloat16 or, except on an NPU, float64.
        indices: `[B, N, 3]`, int32 or int64, each in `[0, M)`, as from `three_nn`.
        weight: `[B, N, 3]`, of any float dtype. It is used in float32, or in float64 if the
            features are that.

    Returns:
        `[B, C, N]` in the features' dtype, where `result[b, c, n]` is the sum over `k` of
        `weight[b, n, k] * features[b, c, indices[b, n, k]]`. `features` and `weight` get gradients.

    Raises:
        IndexError: on CPU, for an index outside `[0, M)`. An accelerator reads NaN there and sends
            no gradient.
    """
    checks.tensors(features=features, indices=indices, weight=weight)
    checks.float_dtype("weight", weight)
    return interpolate_op(features, indices, weight.to(sum_dtype(features.dtype)))
