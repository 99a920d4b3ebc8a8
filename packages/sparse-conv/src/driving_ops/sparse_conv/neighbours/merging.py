"""Builds the maps on an NPU, from at least one site. plane_kernels.py describes its lists."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from .._runtime.accelerator.device import device_limits
from .._runtime.accelerator.lanes import launch_lanes, tile_lanes
from .._runtime.accelerator.launch import launch
from .._runtime.accelerator.sorting import group_offsets, sort_into_groups
from . import merge_kernels, plane_kernels
from .function import ConvMap, SubmanifoldMap, on_three_axes
from .geometry import by_axis, last_sample, reach_arguments, window_arguments
from .plane_kernels import DIGITS, PLANES
from .tiling import tile_merge


class _SortedSites(NamedTuple):
    planes: Tensor
    shape: Sequence[int]


def submanifold_map(call: SubmanifoldMap) -> tuple[Tensor, Tensor]:
    """Merges the sorted sites with themselves."""
    sites, table = call.allocate()
    listed = _sort_inputs(call.coors, sites, call.shape, last_sample(call.shape))
    kernel, dilation = call.kernel_size, call.dilation
    padding = [size // 2 * step for size, step in zip(kernel, dilation, strict=True)]
    window = window_arguments(kernel, [1] * len(kernel), padding, dilation)
    _unsort(_merge(torch.empty_like(table), listed, listed, window, from_coarse=True), table)
    return sites, table


def conv_map(call: ConvMap) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Sorts what the inputs reach to find the outputs, and merges the two lists for each table."""
    input_sites, reverse = call.allocate_for(call.coors.shape[0])
    last = last_sample(call.shape, call.output_shape)
    inputs = _sort_inputs(call.coors, input_sites, call.shape, last)
    outputs = _find_outputs(call, inputs.planes)
    sites, table = call.allocate_for(outputs.planes.shape[1])
    if sites.shape[0] == 0:
        torch.arange(reverse.shape[1], out=reverse.fill_(-1)[-1], device=reverse.device)
        return sites, table, input_sites, reverse
    if sites.shape[1] == 4:
        sites.copy_(outputs.planes[:4].T)
    else:
        torch.stack([outputs.planes[plane] for plane in (0, 2, 3)], 1, out=sites)
    window = window_arguments(call.kernel_size, call.stride, call.padding, call.dilation)
    _merge(table, outputs, inputs, window, from_coarse=not call.transposed)
    unsorted = _merge(
        torch.empty_like(reverse), inputs, outputs, window, from_coarse=call.transposed
    )
    _unsort(unsorted, reverse)
    return sites, table, input_sites, reverse


def _sort_inputs(coors: Tensor, sites: Tensor, shape: Sequence[int], last: int) -> _SortedSites:
    """Also fills the int32 `sites`. A site past the `last` sample is outside."""
    count, columns = coors.shape
    sites.copy_(coors)
    if coors.dtype != torch.int32:
        sites.masked_fill_(sites != coors, -1)
    planes, digits = _new_list(sites, count)
    launch_lanes(
        plane_kernels.list_sites_kernel,
        count,
        planes=planes,
        digits=digits,
        sites=sites,
        last_sample=last,
        **by_axis("cells", shape),
        **_shifts(shape),
        COLUMNS=columns,
    )
    return _SortedSites(planes.index_select(1, _sort_digits(digits)), shape)


def _find_outputs(call: ConvMap, inputs: Tensor) -> _SortedSites:
    """This waits for the device."""
    count, slots = inputs.shape[1], math.prod(call.most_taps_per_axis())
    planes, digits = _new_list(inputs, slots * (count + 1))
    tiling = tile_lanes(slots, count + 1, device_limits(inputs.device))
    launch(
        plane_kernels.list_reached_kernel,
        tiling.split,
        planes=planes,
        digits=digits,
        inputs=inputs,
        count=count,
        pitch=planes.shape[1],
        tiles=tiling.tiles_per_run,
        **reach_arguments(call),
        **_shifts(call.output_shape),
        LANES=tiling.lanes,
    )
    order = _sort_digits(digits)
    digits = digits.index_select(1, order)
    # The first place is outside, so this numbers the outputs from 1.
    runs = (digits[:, 1:] != digits[:, :-1]).any(0).cumsum(0, dtype=torch.int32)
    outputs = int(runs[-1])
    firsts = order[1:].index_select(0, group_offsets(runs, outputs)[1:])
    found = planes.new_empty(PLANES, outputs)
    torch.index_select(planes[:-1], 1, firsts, out=found[:-1])
    torch.arange(outputs, out=found[-1], device=found.device)
    return _SortedSites(found, call.output_shape)


def _new_list(like: Tensor, count: int) -> tuple[Tensor, Tensor]:
    return like.new_empty(PLANES, count), like.new_empty(DIGITS.value, count, dtype=torch.float32)


def _shifts(shape: Sequence[int]) -> dict[str, int]:
    """Where each column's bits begin among the digits' bits."""
    z, y, x = ((cells - 1).bit_length() for cells in on_three_axes(shape))
    return {"y_shift": x, "z_shift": x + y, "sample_shift": x + y + z}


def _sort_digits(digits: Tensor) -> Tensor:
    """The int32 stable order, by a radix sort."""
    order = torch.sort(digits[0], stable=True).indices.to(torch.int32)
    for digit in digits[1:]:
        order = order.index_select(0, torch.sort(digit.index_select(0, order), stable=True).indices)
    return order


def _merge(
    table: Tensor,
    own: _SortedSites,
    others: _SortedSites,
    window: dict[str, int],
    *,
    from_coarse: bool,
) -> Tensor:
    """Fills `table` for `own` in their sorted order, and returns it."""
    count, other_count = own.planes.shape[1], others.planes.shape[1]
    tiling = tile_merge(table.shape[0] - 1, count, other_count, device_limits(table.device))
    launch(
        merge_kernels.merge_kernel,
        tiling.split,
        table=table,
        own=own.planes,
        others=others.planes,
        count=count,
        other_count=other_count,
        search_steps=tiling.search_steps,
        strips=tiling.strips,
        **by_axis("cells", own.shape),
        **by_axis("other_cells", others.shape),
        **window,
        LANES=tiling.lanes,
        BLOCK=tiling.block,
        STRIP=tiling.strip,
        FROM_COARSE=from_coarse,
    )
    return table


def _unsort(merged: Tensor, table: Tensor) -> None:
    """Fills `table` with the outputs of `merged` in the order of its last row."""
    positions, _ = sort_into_groups(merged[-1], merged.shape[1])
    torch.index_select(merged, 1, positions, out=table)
