"""The transposed gather on CUDA and the NPU: the maps' gradient, with no atomics.

A map is one level of one head of one sample. Each point lies in a square between four pixels of its
map, which are the square's corners, and owes each of them a share of a row of the gradient.

The points are sorted by square. A pixel's owner then adds up what the four squares around it send,
on each level that has the pixel, since levels may overlap. A crowded square would keep its owners
busy long after the other programs, so its points are first summed in chunks.

The host never reads the levels, so each map has keys for the most squares that it could have.
Samples go through in passes, which bounds the scratch.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._runtime.accelerator.device import DeviceLimits, device_limits
from .._runtime.accelerator.lanes import launch_lanes, tile_lanes
from .._runtime.accelerator.launch import launch
from .._runtime.accelerator.rows import empty_rows, gatherable
from .._runtime.accelerator.segment_tiling import OFFSET_LANES
from .._runtime.accelerator.sorting import sort_into_groups
from .._runtime.accelerator.tiling import ceil_div, split_tasks
from .._runtime.dtypes import sum_dtype
from .function import Points
from .transpose_chunk_kernels import chunk_sums_kernel
from .transpose_pixel_kernels import covering_levels_kernel, pixel_sums_kernel
from .transpose_sort_kernels import corner_shares_kernel, square_keys_kernel, square_offsets_kernel
from .transpose_tiling import CHUNK, CORNERS, Layout, samples_per_pass, tile_sums


class _SortedPoints(NamedTuple):
    """The points of one pass, in the order of their squares."""

    keys: Tensor
    no_square: int  # the key of the points that do not count, which come last
    offsets: Tensor  # where each square's points begin
    rows: Tensor  # of the gradient
    shares: Tensor  # [groups, corners, points]


def spread(
    result: Tensor,
    grad: Tensor,
    points: Points,
    layout: Layout,
    *,
    in_pixels: bool = False,
    seen_only: bool = False,
) -> Tensor:
    """Fills `result` `[B, pixels, ...]` from `grad` `[B, queries, ...]`, and returns it.

    With `seen_only`, a location counts only if it lies strictly between 0 and 1.
    """
    if result.numel() == 0 or layout.points == 0:
        return result.zero_()
    shapes, starts, locations, weights = (tensor.contiguous() for tensor in points)
    grad = gatherable(grad.reshape(-1, layout.depth)).view(grad.shape)
    limits = device_limits(result.device)
    sums = sum_dtype(grad.dtype, locations.dtype, weights.dtype)
    samples = samples_per_pass(len(result), layout, sums, limits)
    levels = {"shapes": shapes, "starts": starts, "pixels": layout.pixels}
    work = _Spreading(layout, levels, sums, limits, in_pixels, seen_only)
    for first in range(0, len(result), samples):
        own = slice(first, first + samples)
        work.sum_pixels(result[own], grad[own], work.sort(locations[own], weights[own]))
    return result


@dataclass(frozen=True)
class _Spreading:
    """What the passes of one call share."""

    layout: Layout
    levels: dict[str, Any]  # the arguments of `read_level`
    sums: torch.dtype
    limits: DeviceLimits
    in_pixels: bool
    seen_only: bool

    def sort(self, locations: Tensor, weights: Tensor) -> _SortedPoints:
        layout, samples = self.layout, len(locations)
        points, no_square = samples * layout.points, samples * layout.keys
        order, (keys, *_) = sort_into_groups(self._keys(locations, no_square), no_square)
        offsets = keys.new_empty(no_square, dtype=torch.int32)
        launch(
            square_offsets_kernel,
            split_tasks(no_square // OFFSET_LANES, self.limits),
            offsets=offsets,
            keys=keys,
            **self.levels,
            points=points,
            levels=layout.levels,
            maps=no_square // layout.map_keys,
            map_keys=layout.map_keys,
            LANES=OFFSET_LANES,
            NPU=self.limits.kind == "npu",
        )
        rows = offsets.new_empty(points)
        shares = offsets.new_empty((layout.groups, CORNERS, points), dtype=self.sums)
        launch_lanes(
            corner_shares_kernel,
            points,
            rows=rows,
            shares=shares,
            keys=keys,
            order=order,
            locations=locations,
            weights=weights,
            **self.levels,
            row_locations=layout.row_locations,
            levels=layout.levels,
            view_levels=layout.view_levels,
            groups=layout.groups,
            map_keys=layout.map_keys,
            no_square=no_square,
            IN_PIXELS=self.in_pixels,
        )
        return _SortedPoints(keys, no_square, offsets, rows, shares)

    def _keys(self, locations: Tensor, no_square: int) -> Tensor:
        layout, count = self.layout, locations.numel() // 2
        keys = locations.new_empty(layout.view_levels * count, dtype=torch.int32)
        tiling = tile_lanes(layout.view_levels, count, self.limits)
        launch(
            square_keys_kernel,
            tiling.split,
            keys=keys,
            locations=locations,
            **self.levels,
            count=count,
            tiles=tiling.tiles_per_run,
            sample_rows=layout.queries * layout.heads,
            heads=layout.heads,
            row_locations=layout.row_locations,
            views=layout.views,
            run=layout.run,
            view_levels=layout.view_levels,
            map_keys=layout.map_keys,
            no_square=no_square,
            LANES=tiling.lanes,
            IN_PIXELS=self.in_pixels,
            SEEN_ONLY=self.seen_only,
            DOUBLE=self.sums == torch.float64,
            NPU=self.limits.kind == "npu",
        )
        return keys

    def sum_pixels(self, result: Tensor, grad: Tensor, points: _SortedPoints) -> None:
        layout = self.layout
        tiles = tile_sums(layout.depth, grad.dtype, self.sums, self.limits)
        chunks, pixel_tiles = (
            ceil_div(len(points.keys), CHUNK),
            ceil_div(layout.pixels, tiles.pixels),
        )
        across = layout.groups * tiles.channel_tiles
        shared = {
            "chunk_sums": empty_rows(
                grad, chunks * CORNERS * layout.groups, layout.depth, self.sums
            ),
            "grad": grad,
            "rows": points.rows,
            "shares": points.shares,
            "offsets": points.offsets,
            "points": len(points.keys),
            "groups": layout.groups,
            "depth": layout.depth,
            "channel_tiles": tiles.channel_tiles,
            "CHANNELS": tiles.channels,
            "ALIGNMENT": tiles.alignment,
            "CHUNK_BITS": CHUNK.bit_length() - 1,
            "NPU": self.limits.kind == "npu",
        }
        launch(
            chunk_sums_kernel,
            split_tasks(chunks * across, self.limits),
            num_warps=1,
            keys=points.keys,
            no_square=points.no_square,
            ROWS=tiles.chunk_rows,
            **shared,
        )
        covers = points.offsets.new_empty(2, pixel_tiles)
        launch_lanes(
            covering_levels_kernel,
            pixel_tiles,
            covers=covers,
            **self.levels,
            levels=layout.levels,
            PIXELS=tiles.pixels,
        )
        launch(
            pixel_sums_kernel,
            split_tasks(len(result) * layout.heads * pixel_tiles * across, self.limits),
            result=result,
            covers=covers,
            **self.levels,
            heads=layout.heads,
            levels=layout.levels,
            map_keys=layout.map_keys,
            pixel_tiles=pixel_tiles,
            PIXELS=tiles.pixels,
            STEPS=tiles.steps,
            **shared,
        )
