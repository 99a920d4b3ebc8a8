"""OpenPCDet's search of a window of voxels around each centre, in plain PyTorch."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from .checks import require_indices
from .nearby import block_size, squared_lengths
from .places import places_in_runs
from .precision import at_least_float32


def _points_in_windows(table: Tensor, cells: Tensor, ranges: Sequence[int]) -> tuple[Tensor, ...]:
    """Pairs of a row of `cells` and a point near it, ordered by that row and then by z, y and x."""
    windows, corners, is_in_range = table, [], []
    for axis, reach in enumerate(ranges, 1):
        # A window that would leave the grid is moved inside it, and its far end is then ignored.
        width = min(2 * reach + 1, table.shape[axis])
        windows = windows.unfold(axis, width, 1)
        corners.append((cells[:, axis] - reach).clamp(0, table.shape[axis] - width))
        steps = (corners[-1] - cells[:, axis])[:, None] + torch.arange(width, device=cells.device)
        is_in_range.append(steps.abs() <= reach)
    points = windows[(cells[:, 0], *corners)].flatten(1)
    rows, places = (points >= 0).nonzero().T
    z, y, x = is_in_range
    is_kept = (z[:, :, None] & y[:, None]).flatten(1)[rows, places // x.shape[1]]
    is_kept &= x[rows, places % x.shape[1]]
    return rows[is_kept], points[rows, places][is_kept].long()


def voxel_query(
    ranges: Sequence[int],
    radius: float,
    nsample: int,
    xyz: Tensor,
    new_xyz: Tensor,
    new_coords: Tensor,
    point_indices: Tensor,
) -> Tensor:
    """[M, nsample]: the first points within `radius` in each window, padded with the first.

    `point_indices` [B, Z, Y, X] has each voxel's row of `xyz`, or -1. A window reaches `ranges`
    voxels along z, y and x from the centre's. One that holds no such point gives -1.
    """
    if min(ranges) < 0 or nsample < 1:
        got = f"{list(ranges)} and {nsample}"
        raise ValueError(f"max_range must be at least 0 and nsample at least 1, got {got}")
    found = point_indices.new_full((len(new_xyz), nsample), -1)
    if not point_indices.numel():
        return found
    require_indices("the first column of new_coords", new_coords[:, 0], len(point_indices))
    if (last := int(point_indices.max())) >= len(xyz):
        raise IndexError(f"point_indices must be below {len(xyz)}, got {last}")
    xyz, new_xyz = at_least_float32(xyz), at_least_float32(new_xyz)
    squared_radius = xyz.new_tensor(radius).square()
    step = max(block_size(xyz) // math.prod(2 * reach + 1 for reach in ranges), 1)
    for start in range(0, len(new_xyz), step):
        cells = new_coords[start : start + step].long()
        rows, points = _points_in_windows(point_indices, cells, ranges)
        rows += start
        is_near = squared_lengths(*(xyz[points] - new_xyz[rows]).T) <= squared_radius
        rows, points = rows[is_near], points[is_near]
        places = places_in_runs(rows)
        fits = places < nsample
        found[rows[fits], places[fits]] = points[fits].to(found.dtype)
    return torch.where(found < 0, found[:, :1], found)
