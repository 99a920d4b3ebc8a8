"""Builds the maps on CUDA, from at least one site."""

import math

import torch
from torch import Tensor

from .._runtime.accelerator.device import device_limits
from .._runtime.accelerator.lanes import launch_lanes, tile_lanes
from .._runtime.accelerator.launch import launch
from .._runtime.accelerator.sorting import sort_keys
from . import key_kernels, pair_kernels
from .function import ConvMap, SubmanifoldMap
from .geometry import by_axis, last_sample, reach_arguments
from .tiling import hash_bits


def submanifold_map(call: SubmanifoldMap) -> tuple[Tensor, Tensor]:
    """Hashes the sites, and looks up each of their neighbours."""
    coors = call.coors
    count, columns = coors.shape
    sites, table = call.allocate()
    grid = {"last_sample": last_sample(call.shape), **by_axis("cells", call.shape)}
    keys = coors.new_empty(count, dtype=torch.int64)
    launch_lanes(
        key_kernels.keys_kernel,
        count,
        keys=keys,
        sites=sites,
        coors=coors,
        row_stride=coors.stride(0),
        column_stride=coors.stride(1),
        **grid,
        COLUMNS=columns,
    )
    bits = hash_bits(count)
    hashed = sites.new_full((1 << bits,), key_kernels.NO_ROW.value)
    launch_lanes(key_kernels.insert_rows_kernel, count, hashed=hashed, keys=keys, hash_bits=bits)
    tiling = tile_lanes(table.shape[0] - 1, count, device_limits(coors.device))
    launch(
        key_kernels.neighbours_kernel,
        tiling.split,
        table=table,
        hashed=hashed,
        keys=keys,
        sites=sites,
        count=count,
        tiles=tiling.tiles_per_run,
        hash_bits=bits,
        **grid,
        **by_axis("kernel", call.kernel_size),
        **by_axis("dilation", call.dilation),
        LANES=tiling.lanes,
        COLUMNS=columns,
    )
    _order_by_taps(table)
    return sites, table


def conv_map(call: ConvMap) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Sorts the pairs by their outputs, which numbers those, and scatters them into the tables."""
    inputs, columns = call.coors.shape
    input_sites, reverse = call.allocate_for(inputs)
    keys, taps = _list_pairs(call, input_sites)
    keys, order = sort_keys(keys, narrow=False)
    runs = (keys[1:] != keys[:-1]).cumsum(0, dtype=torch.int32)
    reverse.fill_(-1)
    outputs = int(runs[-1])
    sites, table = call.allocate_for(outputs)
    launch_lanes(
        pair_kernels.enter_pairs_kernel,
        runs.shape[0] if outputs else 0,
        sites=sites,
        table=table.fill_(-1),
        reverse=reverse,
        keys=keys,
        order=order,
        runs=runs,
        taps=taps,
        inputs=inputs,
        outputs=outputs,
        **by_axis("cells", call.output_shape),
        COLUMNS=columns,
    )
    _order_by_taps(table)
    _order_by_taps(reverse)
    return sites, table, input_sites, reverse


def _list_pairs(call: ConvMap, input_sites: Tensor) -> tuple[Tensor, Tensor]:
    """The results of `list_pairs_kernel`, which also fills `input_sites`."""
    coors, slots = call.coors, math.prod(call.most_taps_per_axis())
    count, columns = coors.shape
    keys = coors.new_empty(slots * (count + 1), dtype=torch.int64)
    taps = torch.empty_like(keys, dtype=torch.int32)
    tiling = tile_lanes(slots, count + 1, device_limits(coors.device))
    launch(
        pair_kernels.list_pairs_kernel,
        tiling.split,
        keys=keys,
        taps=taps,
        sites=input_sites,
        coors=coors,
        row_stride=coors.stride(0),
        column_stride=coors.stride(1),
        count=count,
        tiles=tiling.tiles_per_run,
        last_sample=last_sample(call.shape, call.output_shape),
        **reach_arguments(call),
        LANES=tiling.lanes,
        COLUMNS=columns,
    )
    return keys, taps


def _order_by_taps(table: Tensor) -> None:
    """Fills the last row, so that outputs with the same taps share the convolution's tiles."""
    taps, count = table.shape[0] - 1, table.shape[1]
    masks = table.new_empty(count)
    launch_lanes(pair_kernels.masks_kernel, count, masks=masks, table=table, taps=taps)
    table[taps].copy_(sort_keys(masks, narrow=False)[1])
