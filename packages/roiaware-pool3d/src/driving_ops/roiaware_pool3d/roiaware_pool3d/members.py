"""Lines up the points of every cell in input order.

Few pairs of a point and a RoI lie inside, and the host may not wait to learn how many. CUDA places
only those, by a counting sort. An NPU would scatter them one at a time, so it sorts all pairs.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._runtime.accelerator.device import device_limits
from .._runtime.accelerator.lanes import launch_lanes, tile_lanes
from .._runtime.accelerator.launch import launch
from .._runtime.accelerator.sorting import group_by_key
from .._runtime.z_origin import origin_level
from ..planes import as_planes
from ..tiling import tile_pairs
from . import member_kernels
from .tiling import QUOTIENT_BYTES, RANK_LANES, tile_parts


class Members(NamedTuple):
    """Which points lie in which cells. A cell is named by the flat index of (RoI, x, y, z)."""

    cells: Tensor  # [R, N] each point's cell in each RoI, or -1
    points: Tensor  # cell c has points[offsets[c] : offsets[c + 1]]
    offsets: Tensor


def find_members(rois: Tensor, pts: Tensor, out_size: Sequence[int], z_origin: str) -> Members:
    """Needs at least one RoI and one point."""
    cells = pts.new_empty(len(rois), len(pts), dtype=torch.int32)
    point_planes, roi_planes = as_planes(pts[None], rois[None])
    geometry = {
        "points": point_planes,
        "rois": roi_planes,
        "point_count": len(pts),
        "roi_count": len(rois),
        "origin_level": origin_level(z_origin),
        "out_x": out_size[0],
        "out_y": out_size[1],
        "out_z": out_size[2],
    }
    line_up = _by_counting if device_limits(pts.device).kind == "cuda" else _by_sorting
    return line_up(cells, geometry, math.prod(out_size))


def _by_counting(cells: Tensor, geometry: dict[str, Any], roi_cells: int) -> Members:
    roi_count, point_count = cells.shape
    cell_count = roi_count * roi_cells
    tiling = tile_parts(roi_count, point_count, roi_cells, device_limits(cells.device))
    # After a leading zero, `[cells, parts]` counts, which the running sum turns into starts.
    starts, ranks = cells.new_zeros(1 + cell_count * tiling.parts), torch.empty_like(cells)
    launch(
        member_kernels.rank_kernel,
        tiling.split,
        cells=cells,
        ranks=ranks,
        counts=starts,
        parts=tiling.parts,
        part_points=tiling.part_points,
        LANES=RANK_LANES,
        **geometry,
    )
    starts.cumsum_(0, dtype=torch.int32)
    members = Members(cells, cells.new_empty(cells.numel()), cells.new_empty(cell_count + 1))
    launch_lanes(
        member_kernels.place_kernel,
        max(cells.numel(), cell_count),
        cells=cells,
        points=members.points,
        offsets=members.offsets,
        ranks=ranks,
        starts=starts,
        pair_count=cells.numel(),
        cell_count=cell_count,
        point_count=point_count,
        parts=tiling.parts,
        part_points=tiling.part_points,
    )
    return members


def _by_sorting(cells: Tensor, geometry: dict[str, Any], roi_cells: int) -> Members:
    roi_count, point_count = cells.shape
    limits = device_limits(cells.device)
    tiling = tile_pairs(1, point_count, roi_count, limits)
    launch(
        member_kernels.cell_kernel,
        tiling.split,
        cells=cells,
        point_tiles=tiling.point_tiles,
        box_tasks=tiling.box_tasks,
        POINTS=tiling.tile_points,
        BOXES=tiling.tile_boxes,
        **geometry,
    )
    pairs, offsets = group_by_key(cells.flatten(), roi_count * roi_cells)
    points, lanes = torch.empty_like(pairs), tile_lanes(1, len(pairs), limits, QUOTIENT_BYTES)
    launch(
        member_kernels.point_kernel,
        lanes.split,
        count=len(pairs),
        points=points,
        pairs=pairs,
        point_count=point_count,
        LANES=lanes.lanes,
    )
    return Members(cells, points, offsets)
