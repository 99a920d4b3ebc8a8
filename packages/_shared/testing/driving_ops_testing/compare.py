"""Comparisons of results, on whatever device they are."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves


def assert_close(actual: Any, expected: Any, terms: int = 1, scale: float = 1.0) -> None:
    """Compares with a reference, best computed in float64. Integers must be equal.

    The tolerance is one rounding to the result's dtype plus the error of summing `terms` values of
    magnitude `scale` in at least float32.
    """
    for mine, theirs in _pairs(actual, expected):
        if not mine.is_floating_point():
            torch.testing.assert_close(mine, theirs)
            continue
        rounding = torch.finfo(mine.dtype).eps
        summing = min(rounding, torch.finfo(torch.float32).eps) * 4 * math.sqrt(terms)
        torch.testing.assert_close(
            mine.double(),
            theirs.double(),
            rtol=rounding + summing,
            atol=summing * math.sqrt(terms) * scale,
            equal_nan=True,
        )


def assert_close_to_largest(actual: Any, expected: Any) -> None:
    """For sums whose terms were rounded to the result's dtype: two roundings of the largest."""
    for mine, theirs in _pairs(actual, expected):
        slack = torch.finfo(mine.dtype).eps * theirs.abs().max().item()
        torch.testing.assert_close(mine.double(), theirs.double(), rtol=0, atol=slack)


def assert_identical(actual: Any, expected: Any) -> None:
    """The same dtypes, shapes and values; NaN equals NaN."""
    for mine, theirs in _pairs(actual, expected):
        torch.testing.assert_close(mine, theirs, rtol=0, atol=0, equal_nan=True)


@contextmanager
def without_tf32() -> Iterator[None]:
    """By default, a GPU's float32 convolutions keep only 11 bits of each factor."""
    allowed, torch.backends.cudnn.allow_tf32 = torch.backends.cudnn.allow_tf32, False
    try:
        yield
    finally:
        torch.backends.cudnn.allow_tf32 = allowed


def _pairs(actual: Any, expected: Any) -> list[tuple[Tensor, Tensor]]:
    mine, theirs = (
        [torch.as_tensor(leaf).detach().cpu() for leaf in tree_leaves(tree) if leaf is not None]
        for tree in (actual, expected)
    )
    assert mine, "nothing to compare"
    return list(zip(mine, theirs, strict=True))
