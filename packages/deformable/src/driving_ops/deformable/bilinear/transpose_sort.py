"""Sorts the points of one pass by square. `transpose.py` explains the terms."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._runtime.accelerator.device import device_limits
from .._runtime.accelerator.launch import launch
from .._runtime.accelerator.segment_tiling import OFFSET_LANES
from .._runtime.accelerator.sorting import sort_into_groups
from .._runtime.accelerator.tiling import split_tasks
from .function import Points
from .transpose_sort_kernels import corner_shares_kernel, square_keys_kernel, square_offsets_kernel
from .transpose_tiling import CORNERS, Layout, tile_points


class SortedPoints(NamedTuple):
    keys: Tensor
    no_square: int  # the key of the points that do not count, which come last
    offsets: Tensor  # where each square's points begin
    rows: Tensor  # the row of the gradient that each point sends
    shares: Tensor  # [groups, corners, points]


def sort_points(points: Points, layout: Layout, sums: torch.dtype) -> SortedPoints:
    """`points` are contiguous. Their geometry and their shares are in the dtype `sums`."""
    shapes, starts, locations, weights = points
    limits = device_limits(locations.device)
    count, no_square = len(locations) * layout.points, len(locations) * layout.keys
    order, (keys, *_) = sort_into_groups(_square_keys(points, layout, sums, no_square), no_square)
    offsets, rows = (keys.new_empty(size, dtype=torch.int32) for size in (no_square, count))
    shares = keys.new_empty((layout.groups, CORNERS, count), dtype=sums)
    shared: dict[str, Any] = {
        "keys": keys,
        "shapes": shapes,
        "starts": starts,
        "points": count,
        "levels": layout.levels,
        "pixels": layout.pixels,
        "map_keys": layout.map_keys,
    }
    launch(
        square_offsets_kernel,
        split_tasks(no_square // OFFSET_LANES, limits),
        offsets=offsets,
        maps=no_square // layout.map_keys,
        LANES=OFFSET_LANES,
        NPU=limits.kind == "npu",
        **shared,
    )
    tiling = tile_points(1, count, limits)
    launch(
        corner_shares_kernel,
        tiling.split,
        rows=rows,
        shares=shares,
        order=order,
        locations=locations,
        weights=weights,
        row_locations=layout.row_locations,
        view_levels=layout.view_levels,
        groups=layout.groups,
        no_square=no_square,
        LANES=tiling.lanes,
        IN_PIXELS=layout.in_pixels,
        **shared,
    )
    return SortedPoints(keys, no_square, offsets, rows, shares)


def _square_keys(points: Points, layout: Layout, sums: torch.dtype, no_square: int) -> Tensor:
    shapes, starts, locations, _ = points
    limits, count = device_limits(locations.device), locations.numel() // 2
    keys = locations.new_empty(layout.view_levels * count, dtype=torch.int32)
    tiling = tile_points(layout.view_levels, count, limits)
    launch(
        square_keys_kernel,
        tiling.split,
        keys=keys,
        locations=locations,
        shapes=shapes,
        starts=starts,
        count=count,
        tiles=tiling.tiles_per_run,
        sample_rows=layout.queries * layout.heads,
        heads=layout.heads,
        row_locations=layout.row_locations,
        views=layout.views,
        run=layout.run,
        view_levels=layout.view_levels,
        pixels=layout.pixels,
        map_keys=layout.map_keys,
        no_square=no_square,
        LANES=tiling.lanes,
        IN_PIXELS=layout.in_pixels,
        SEEN_ONLY=layout.seen_only,
        DOUBLE=sums == torch.float64,
        NPU=limits.kind == "npu",
    )
    return keys
