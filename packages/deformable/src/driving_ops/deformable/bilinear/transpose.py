"""The transposed gather on CUDA and the NPU: the maps' gradient, with no atomics.

A map is one level of one head of one sample. Each point lies in a square between four pixels of its
map, which are the square's corners, and owes each of them a share of a row of the gradient.

The points are sorted by square. A pixel's owner then adds up what the four squares around it send,
on each level that has the pixel, since levels may overlap. A crowded square would keep its owners
busy long after the other programs, so its points are first summed in chunks.

The host never reads the levels, so each map has keys for the most squares that it could have.
Samples go through in passes, which bounds the scratch.
"""

from typing import Any

import torch
from torch import Tensor

from .._runtime.accelerator.device import device_limits
from .._runtime.accelerator.lanes import launch_lanes
from .._runtime.accelerator.launch import launch
from .._runtime.accelerator.rows import empty_rows, gatherable
from .._runtime.accelerator.sorting import DIGIT_BITS
from .._runtime.accelerator.tiling import ceil_div, split_tasks
from .._runtime.checks import MAX_ITEMS
from .._runtime.dtypes import sum_dtype
from .function import Points
from .transpose_chunk_kernels import chunk_sums_kernel
from .transpose_pixel_kernels import covering_levels_kernel, pixel_sums_kernel
from .transpose_sort import sort_points
from .transpose_tiling import CHUNK, CORNERS, Layout, SumTiles, samples_per_pass, tile_sums


def spread(result: Tensor, grad: Tensor, points: Points, layout: Layout) -> Tensor:
    """Fills `result` `[B, pixels, ...]` from `grad` `[B, queries, ...]`, and returns it."""
    if result.numel() == 0 or layout.points == 0:
        return result.zero_()
    shapes, starts, locations, weights = (tensor.contiguous() for tensor in points)
    grad = gatherable(grad.reshape(-1, layout.depth)).view(grad.shape)
    limits = device_limits(result.device)
    sums = sum_dtype(grad.dtype, locations.dtype, weights.dtype)
    # The NPU would sort twice for larger keys.
    most_keys = 2**DIGIT_BITS if limits.kind == "npu" else MAX_ITEMS
    samples = samples_per_pass(len(result), layout, sums, most_keys)
    tiles = tile_sums(layout.depth, grad.dtype, sums, limits)
    covers = _covering_levels(shapes, starts, layout, tiles)
    for first in range(0, len(result), samples):
        own = slice(first, first + samples)
        own_points = shapes, starts, locations[own], weights[own]
        _spread_pass(result[own], grad[own], own_points, covers, layout, tiles, sums)
    return result


def _covering_levels(shapes: Tensor, starts: Tensor, layout: Layout, tiles: SumTiles) -> Tensor:
    """Saves each tile of pixels a search through all the levels of all the cameras."""
    pixel_tiles = ceil_div(layout.pixels, tiles.pixels)
    covers = shapes.new_empty((2, pixel_tiles), dtype=torch.int32)
    launch_lanes(
        covering_levels_kernel,
        pixel_tiles,
        covers=covers,
        shapes=shapes,
        starts=starts,
        levels=layout.levels,
        pixels=layout.pixels,
        PIXELS=tiles.pixels,
    )
    return covers


def _spread_pass(
    result: Tensor,
    grad: Tensor,
    points: Points,
    covers: Tensor,
    layout: Layout,
    tiles: SumTiles,
    sums: torch.dtype,
) -> None:
    limits, (shapes, starts, _, _) = device_limits(result.device), points
    keys, no_square, offsets, rows, shares = sort_points(points, layout, sums)
    chunks, pixel_tiles = ceil_div(len(keys), CHUNK), covers.shape[1]
    tiles_across = layout.groups * tiles.channel_tiles
    shared: dict[str, Any] = {
        "chunk_sums": empty_rows(grad, chunks * CORNERS * layout.groups, layout.depth, sums),
        "grad": grad,
        "rows": rows,
        "shares": shares,
        "offsets": offsets,
        "points": len(keys),
        "groups": layout.groups,
        "depth": layout.depth,
        "channel_tiles": tiles.channel_tiles,
        "CHANNELS": tiles.channels,
        "ALIGNMENT": tiles.alignment,
        "CHUNK_BITS": CHUNK.bit_length() - 1,
        "NPU": limits.kind == "npu",
    }
    launch(
        chunk_sums_kernel,
        split_tasks(chunks * tiles_across, limits),
        num_warps=1,  # so that no sum crosses warps
        keys=keys,
        no_square=no_square,
        ROWS=tiles.chunk_rows,
        **shared,
    )
    launch(
        pixel_sums_kernel,
        split_tasks(len(result) * layout.heads * pixel_tiles * tiles_across, limits),
        result=result,
        covers=covers,
        shapes=shapes,
        starts=starts,
        heads=layout.heads,
        levels=layout.levels,
        pixels=layout.pixels,
        map_keys=layout.map_keys,
        pixel_tiles=pixel_tiles,
        PIXELS=tiles.pixels,
        STEPS=tiles.steps,
        **shared,
    )
