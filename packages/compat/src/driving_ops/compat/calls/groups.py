"""Sums and maxima of the rows that share a group, with the same bits on every run."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from ..packages import voxelize


def _as_cells(groups: Tensor) -> Tensor:
    return functional.pad(groups[:, None], (2, 0))


def reduce_rows(rows: Tensor, groups: Tensor, count: int, reduction: str) -> Tensor:
    """[count, C]: the "sum" or "max" of `rows` [N, C] by int64 `groups` [N]. No rows give zero."""
    result = rows.new_zeros(count, rows.shape[1])
    if not rows.is_floating_point():  # integers come out the same in any order
        how = "amax" if reduction == "max" else reduction
        spread = groups[:, None].expand_as(rows)
        return result.scatter_reduce_(0, spread, rows, how, include_self=False)
    reduced, occupied = voxelize.dynamic_scatter(rows, _as_cells(groups), reduction)
    return result.index_copy_(0, occupied[:, 2].long(), reduced)


def of_own_group(rows: Tensor, groups: Tensor, reduction: str) -> Tensor:
    """[N, C], without a gradient: for each float row, its group's "sum" or "max"."""
    reduced, _, own = voxelize.dynamic_scatter(rows.detach(), _as_cells(groups), reduction, True)
    return reduced.index_select(0, own)


def first_maxima(rows: Tensor, groups: Tensor, floor: Tensor) -> Tensor:
    """For each entry of `floor` [count, C], its group's first largest row above it, or else N."""
    if rows.is_floating_point():
        rows = rows.nan_to_num(-math.inf, math.inf, -math.inf)
    largest = reduce_rows(rows, groups, len(floor), "max")
    is_largest = rows == largest.index_select(0, groups)
    # Counted from the end, the first row has the largest number, and zero is left for none.
    exact = torch.float32 if len(rows) <= 2**24 else torch.int64
    from_end = torch.arange(len(rows), 0, -1, device=rows.device).to(exact)
    first = reduce_rows(is_largest * from_end[:, None], groups, len(floor), "max")
    return len(rows) - (first * (largest > floor)).long()
