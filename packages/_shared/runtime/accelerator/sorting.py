"""Sorting, grouping and prefix sums that never wait for the device."""

import torch
from torch import Tensor

from .device import device_limits

_DIGIT_BITS = 24  # what a float32 holds exactly


def narrow_index(index: Tensor, count: int) -> Tensor:
    """`index` as contiguous int32, in which whatever lay outside `[0, count)` still does."""
    if index.dtype != torch.int32:
        index = index.clamp(-1, count).to(torch.int32)
    return index.contiguous()


def sort_keys(keys: Tensor, bound: int | None = None) -> tuple[Tensor, Tensor]:
    """Stably sorts 1-D int32 or int64 `keys`; returns them and the int32 permutation.

    A `bound` that no key exceeds in magnitude saves passes.
    """
    bits = torch.iinfo(keys.dtype).bits - 1
    if bound is not None:
        bits = min(bits, max(bound - 1, 1).bit_length())
    if device_limits(keys.device).kind == "cuda":
        narrowed = keys.to(torch.int32) if bits < 31 else keys
        sorted_keys, order = torch.sort(narrowed, stable=True)
        return sorted_keys.to(keys.dtype), order.to(torch.int32)

    # The NPU's vector cores sort floats only. A key masked down to one digit converts exactly
    # wherever the digit stands; the last digit keeps the sign.
    orders = []
    for shift in range(0, bits, _DIGIT_BITS):
        mask = -1 if shift + _DIGIT_BITS >= bits else 2**_DIGIT_BITS - 1
        digit = torch.bitwise_and(keys, mask << shift).to(torch.float32)
        orders.append(torch.sort(digit, stable=True).indices.to(torch.int32))
        keys = keys.index_select(0, orders[-1])
    order = orders[0]
    for later in orders[1:]:
        order = order.index_select(0, later)
    return keys, order


def group_by_key(keys: Tensor, groups: int) -> tuple[Tensor, Tensor]:
    """Returns int32 `(order, offsets)`: `order[offsets[g]:offsets[g + 1]]` is where `keys == g`.

    Each group is in rising order. Keys outside `[0, groups)` are in no group.
    """
    sorted_keys, order = sort_keys(keys.clamp(-1, groups).to(torch.int32), groups)
    borders = torch.arange(groups + 1, dtype=torch.int32, device=keys.device)
    return order, torch.searchsorted(sorted_keys, borders, out_int32=True)


def prefix_sum(counts: Tensor, dtype: torch.dtype = torch.int32) -> Tensor:
    """`[0, c0, c0 + c1, ..., total]` of 1-D integer or boolean `counts`."""
    counts = counts.to(dtype)
    return torch.cat([counts.new_zeros(1), torch.cumsum(counts, 0, dtype=dtype)])
