"""torch_scatter's results, one entry at a time, as its CPU kernel goes through them."""

from collections import defaultdict
from itertools import product

import torch


def _members(src, index, dim):
    """For each entry of the result that gets any, its values and their positions along `dim`."""
    index = index.view(*[1] * dim, -1) if index.ndim == 1 else index
    index = index.view(*index.shape, *[1] * (src.ndim - index.ndim)).expand(src.shape)
    members = defaultdict(list)
    for at in product(*map(range, src.shape)):
        members[(*at[:dim], int(index[at]), *at[dim + 1 :])].append((src[at], at[dim]))
    return members


def scatter(reduce, src, index, dim=-1, out=None, dim_size=None):
    dim %= src.ndim
    members = _members(src, index, dim)
    if dim_size is None:
        dim_size = max((at[dim] + 1 for at in members), default=0)
    shape = (*src.shape[:dim], dim_size, *src.shape[dim + 1 :])
    result = src.new_zeros(shape) if out is None else out.clone()
    result += src.flatten()[:0].sum()  # empty input has a gradient too
    positions = torch.full(result.shape, src.shape[dim])
    limits = torch.finfo(src.dtype) if src.is_floating_point() else torch.iinfo(src.dtype)
    for at, values in members.items():
        if reduce in ("sum", "mean"):
            total = result[at] + sum(value for value, _ in values)
            count = len(values) if reduce == "mean" else 1
            result[at] = total / count if src.is_floating_point() else total // count
            continue
        best = getattr(limits, "min" if reduce == "max" else "max") if out is None else out[at]
        for value, position in values:
            if value > best if reduce == "max" else value < best:
                result[at], positions[at], best = value, position, value
    return (result, positions) if reduce in ("max", "min") else result
