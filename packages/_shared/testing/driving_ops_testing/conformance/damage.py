"""Hypothesis strategies that spoil one argument of a valid call."""

import math
from typing import Any

import torch
from hypothesis import strategies as st
from torch import Tensor

from ..calls import remade, strided

HUGE = [2**31 - 1, -(2**31), 2**31, 2**32, 2**40, 2**63 - 1, -(2**62)]
_NON_FINITE = [math.nan, math.inf, -math.inf]


@st.composite
def _damaged_tensor(draw: st.DrawFn, tensor: Tensor) -> Any:
    values = tensor.detach().clone(memory_format=torch.contiguous_format)
    kind = draw(st.sampled_from(["values", "values", "values", "size", "repeat", "dims", "dtype"]))
    if kind == "values" and values.numel() and values.dtype != torch.bool:
        if values.is_floating_point():
            # Huge finite features would only test cancellation in sums.
            choices = [*_NON_FINITE, 0.0, *([] if tensor.requires_grad else [1e30, -1e30])]
        else:
            limits = torch.iinfo(values.dtype)
            near = [-1, 0, 1, int(values.max()) + 1, values.numel(), 1000]
            choices = [value for value in near + HUGE if limits.min <= value <= limits.max]
        for place in draw(st.lists(st.integers(0, values.numel() - 1), min_size=1, max_size=4)):
            values.view(-1)[place] = draw(st.sampled_from(choices))
    elif kind in ("size", "repeat") and values.ndim:
        dim = draw(st.integers(0, values.ndim - 1))
        size = values.shape[dim]
        if kind == "size":
            length = draw(st.sampled_from([0, min(size, 1), max(size - 1, 0), 2 * size]))
            values = torch.cat([values, values], dim).narrow(dim, 0, length)
        else:
            values = values.narrow(dim, 0, min(size, 1)).expand(values.shape)
    elif kind == "dims":
        values = draw(st.sampled_from([values[None], values.flatten(), values.new_zeros(())]))
    elif kind == "dtype":
        dtypes = [torch.int32, torch.int64, torch.int16, torch.bool, torch.float32, torch.bfloat16]
        values = values.to(draw(st.sampled_from(dtypes)))
    return remade(tensor, lambda _: strided(values) if draw(st.booleans()) else values)


def _damaged(value: Any, huge: list[int]) -> st.SearchStrategy[Any]:
    if isinstance(value, Tensor):
        return _damaged_tensor(value)
    if isinstance(value, bool):
        return st.just(not value)
    if isinstance(value, int):
        return st.sampled_from([-1, 0, 1, max(value - 1, 0), min(value + 1, 2**62), *huge])
    if isinstance(value, float):
        return st.sampled_from([*_NON_FINITE, 0.0, -value, value / 3, 1e30, 1e-30])
    if isinstance(value, str):
        return st.sampled_from(["", value.swapcase()])
    if isinstance(value, list) and value:
        return st.one_of(one_damaged(value, huge), st.sampled_from([value[:-1], value * 2]))
    return st.just(value)


@st.composite
def one_damaged(draw: st.DrawFn, values: Any, huge: list[int]) -> list[Any]:
    damaged = list(values)
    index = draw(st.integers(0, len(damaged) - 1))
    damaged[index] = draw(_damaged(damaged[index], huge))
    return damaged
