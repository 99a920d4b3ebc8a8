"""Sorting, grouping and prefix sums that never wait for the device, nor use the NPU's AI CPU.

Every sort is stable: the order within a group is the order of a sum, and so decides its bits.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from . import index_kernels
from .device import device_limits
from .launch import launch
from .segment_tiling import OFFSET_LANES
from .tiling import ceil_div, split_tasks

DIGIT_BITS = 24  # what a float32 holds exactly


class SortedKeys(NamedTuple):
    """Groups of consecutive items, whose offsets a kernel has yet to look up.

    Item `i` is in group `keys[i]`; with `run_offsets`, all items from `run_offsets[i]` to
    `run_offsets[i + 1]` are. Keys outside `[0, groups)` are in no group.
    """

    keys: Tensor  # contiguous and rising: int32, int64 on CUDA, or float32 up to 2^24 groups
    groups: int
    run_offsets: Tensor | None = None  # contiguous int32


def narrow_index(index: Tensor, count: int) -> Tensor:
    """`index` as contiguous int32. A value outside `[0, count)` stays outside.

    Other negative values stay distinct from -1, which often means "dropped" rather than "wrong".
    """
    if index.dtype != torch.int32:
        index = index.clamp(-2, count).to(torch.int32)
    return index.contiguous()


def kernel_index(index: Tensor, count: int) -> Tensor:
    """`narrow_index` on the NPU, which has no int64 vectors; CUDA kernels read either width."""
    if device_limits(index.device).kind == "npu":
        return narrow_index(index, count)
    return index.contiguous()


def sort_keys(
    keys: Tensor, bound: int | None = None, *, narrow: bool = True
) -> tuple[Tensor, Tensor]:
    """Stably sorts 1-D int32 or int64 `keys`; returns them and the int32 permutation.

    A `bound` on the keys' magnitude saves passes. `narrow=False` saves CUDA two conversions: the
    permutation then stays int64, and the keys come back as int32 if the bound allows.
    """
    bits = torch.iinfo(keys.dtype).bits - 1
    if bound is not None:
        bits = min(bits, max(bound - 1, 1).bit_length())
    if device_limits(keys.device).kind == "cuda":
        sorted_keys, order = torch.sort(keys.to(torch.int32) if bits < 31 else keys, stable=True)
        if narrow:
            return sorted_keys.to(keys.dtype), order.to(torch.int32)
        return sorted_keys, order

    # The NPU's vector cores sort floats only, so this is a radix sort, lowest digit first. A key
    # with all but one digit masked off is exact in float32. The highest digit includes the sign.
    orders = []
    for shift in range(0, bits, DIGIT_BITS):
        mask = -1 if shift + DIGIT_BITS >= bits else 2**DIGIT_BITS - 1
        digit = torch.bitwise_and(keys, mask << shift).to(torch.float32)
        orders.append(torch.sort(digit, stable=True).indices.to(torch.int32))
        keys = keys.index_select(0, orders[-1])
    order = orders[0]
    for later in orders[1:]:
        order = order.index_select(0, later)
    return keys, order


def sort_into_groups(keys: Tensor, groups: int) -> tuple[Tensor, SortedKeys]:
    """`group_by_key` for a segment reduction, whose first launch finds the offsets on the way.

    The order is int32 on the NPU, and int64 on CUDA.
    """
    if device_limits(keys.device).kind == "cuda":
        sorted_keys, order = torch.sort(narrow_index(keys, groups), stable=True)
    elif groups <= 2**DIGIT_BITS:
        # float32 holds every group's key exactly. Other keys may round, but not into a group.
        sorted_keys, order = torch.sort(keys.to(torch.float32), stable=True)
        order = order.to(torch.int32)
    else:
        sorted_keys, order = sort_keys(keys.clamp(-1, groups).to(torch.int32), groups)
    return order, SortedKeys(sorted_keys, groups)


def group_by_key(keys: Tensor, groups: int) -> tuple[Tensor, Tensor]:
    """Returns int32 `(order, offsets)`: `order[offsets[g]:offsets[g + 1]]` is where `keys == g`.

    Each group is in rising order. Keys outside `[0, groups)` are in no group.
    """
    order, found = sort_into_groups(keys, groups)
    if order.dtype == torch.int32:
        return order, _find_offsets(found.keys, groups)
    narrow_order = torch.empty_like(order, dtype=torch.int32)
    return narrow_order, _find_offsets(found.keys, groups, narrow_order, order)


def group_offsets(sorted_keys: Tensor, groups: int) -> Tensor:
    """int32 `[groups + 1]`: how many of the 1-D `sorted_keys` are below 0, 1, ... `groups`."""
    return _find_offsets(kernel_index(sorted_keys, groups), groups)


def _find_offsets(
    keys: Tensor, groups: int, narrow_order: Tensor | None = None, order: Tensor | None = None
) -> Tensor:
    """The same launch copies an int64 `order`, if given, to the int32 `narrow_order`."""
    if keys.shape[0] == 0:
        return keys.new_zeros(groups + 1, dtype=torch.int32)
    limits = device_limits(keys.device)
    offsets = keys.new_empty(groups + 1, dtype=torch.int32)
    lanes = max(groups + 1, 0 if order is None else order.shape[0])
    launch(
        index_kernels.offsets_kernel,
        split_tasks(ceil_div(lanes, OFFSET_LANES), limits),
        offsets=offsets,
        keys=keys,
        narrow_order=narrow_order,
        order=order,
        count=keys.shape[0],
        groups=groups,
        LANES=OFFSET_LANES,
        NPU=limits.kind == "npu",
    )
    return offsets


def prefix_sum(counts: Tensor) -> Tensor:
    """int32 `[0, c0, c0 + c1, ..., total]` of 1-D integer or boolean `counts`."""
    sums = counts.new_zeros(counts.shape[0] + 1, dtype=torch.int32)
    torch.cumsum(counts, 0, dtype=torch.int32, out=sums[1:])
    return sums
