"""The public grouping calls."""

import warnings

import torch
from torch import Tensor

from .._runtime import checks
from ..clouds import batch_counts
from .function import group_op
from .stacked import stacked_group_op


def group_points(features: Tensor, indices: Tensor) -> Tensor:
    """Collects the features of each group's points.

    Args:
        features: `[B, C, N]`; float32, float16, bfloat16 or, except on an NPU, float64.
        indices: `[B, M, S]`, int32 or int64, each in `[0, N)`.

    Returns:
        `[B, C, M, S]`, where `result[b, c, m, s]` is `features[b, c, indices[b, m, s]]`. A point's
        gradient is the sum over its uses, taken in at least float32 and in a fixed order.

    Raises:
        IndexError: on CPU, for an index outside `[0, N)`. An accelerator reads NaN there and sends
            no gradient.
    """
    checks.tensors(features=features, indices=indices)
    return group_op(features, indices)


def grouping_operation(
    features: Tensor,
    indices: Tensor,
    features_batch_cnt: Tensor | None = None,
    indices_batch_cnt: Tensor | None = None,
) -> Tensor:
    """`group_points`, under the name that mmcv gives it. With both counts it groups stacked clouds.

    Args:
        features: for stacked clouds, `[N, C]`: the rows of one cloud after another.
        indices: for stacked clouds, `[M, S]`, counted from the start of each group's own cloud.
        features_batch_cnt, indices_batch_cnt: int32 or int64 `[B]`, each cloud's number of rows.

    Returns:
        For stacked clouds, `[M, C, S]`. An index outside its cloud, such as the -1 of an empty
        ball, is then no error: it reads zero and sends no gradient, on every backend.

    Raises:
        ValueError: on CPU, for counts that are negative or do not sum to the rows.
    """
    checks.tensors(features=features, indices=indices)
    counts = batch_counts(
        features_batch_cnt=features_batch_cnt, indices_batch_cnt=indices_batch_cnt
    )
    if counts is None:
        return group_op(features, indices)
    return stacked_group_op(features, indices, *counts)


def npu_group_points(features: Tensor, indices: Tensor) -> Tensor:
    """A deprecated name of `group_points`. It warns, except while being compiled."""
    if not torch.compiler.is_compiling():
        warnings.warn(
            "npu_group_points is deprecated: call group_points", DeprecationWarning, stacklevel=2
        )
    return group_points(features, indices)


def gather_points(features: Tensor, indices: Tensor) -> Tensor:
    """`group_points` for single points: `[B, C, N]` and `[B, M]` indices give `[B, C, M]`."""
    checks.tensors(features=features, indices=indices)
    checks.shapes(("features", features, ("B", "C", "N")), ("indices", indices, ("B", "M")))
    return group_op(features, indices.unsqueeze(2)).squeeze(3)
