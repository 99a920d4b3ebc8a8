"""The same results from plain PyTorch, in the fastest forms we found, and from spconv."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, pad

from driving_ops.voxelize import grid_size

Floats = Sequence[float]


def _locate(points: Tensor, sizes: Floats, ranges: Floats) -> tuple[Tensor, Tensor]:
    """Cells as floats, and which of them are in the grid."""
    low, size, limit = points.new_tensor([ranges[:3], sizes, grid_size(sizes, ranges)])
    cells = (points[:, :3] - low).div_(size).floor_()
    return cells, torch.minimum(cells, limit - 1 - cells).amin(1) >= 0


def dynamic_voxelize(points: Tensor, sizes: Floats, ranges: Floats) -> Tensor:
    cells, inside = _locate(points, sizes, ranges)
    return cells.masked_fill_(~inside[:, None], -1).int()


def unique_voxel(keys: Tensor) -> tuple[Tensor, ...]:
    ordered, order = keys.sort(stable=True)
    changes = torch.diff(ordered, prepend=ordered[:1] - 1) != 0
    starts = (changes & (ordered >= 0)).nonzero().flatten()
    return ordered[starts], starts.int(), order.int(), order[starts].int()


def _place(
    points: Tensor, sizes: Floats, ranges: Floats, max_points: int, max_voxels: int
) -> tuple[Tensor, ...]:
    """The kept points with their voxels and slots, then each voxel's z, y, x cell and count."""
    cells, inside = _locate(points, sizes, ranges)
    _, ny, nz = grid_size(sizes, ranges)
    members = inside.nonzero().flatten()
    x, y, z = cells.index_select(0, members).int().unbind(1)
    keys, order = ((x * ny + y) * nz + z).sort(stable=True)
    members = members[order]
    _, run, lengths = torch.unique_consecutive(keys, return_inverse=True, return_counts=True)
    starts = lengths.cumsum(0) - lengths
    # Counting the points that open a voxel numbers the voxels without a second sort.
    openers = members[starts]
    opens = torch.zeros_like(inside).index_fill_(0, openers, True)
    numbers = opens.cumsum(0)[openers] - 1
    voxel, slot = numbers[run], torch.arange(len(keys), device=keys.device) - starts[run]
    kept = ((voxel < max_voxels) & (slot < max_points)).nonzero().flatten()
    coors = cells[opens][:max_voxels].flip(1).int()
    counts = torch.empty_like(lengths).index_copy_(0, numbers, lengths)[:max_voxels]
    rows = points.index_select(0, members[kept])
    return rows, voxel[kept], slot[kept], coors, counts.clamp_(max=max_points).int()


def hard_voxelize(
    points: Tensor, sizes: Floats, ranges: Floats, max_points: int, max_voxels: int
) -> tuple[Tensor, ...]:
    rows, voxel, slot, coors, counts = _place(points, sizes, ranges, max_points, max_voxels)
    voxels = rows.new_zeros(len(coors), max_points, rows.shape[1])
    voxels.flatten(0, 1).index_copy_(0, voxel * max_points + slot, rows)
    return voxels, coors, counts


def batch_mean(clouds: Sequence[Tensor], *settings: Any) -> tuple[Tensor, ...]:
    parts = []
    for index, points in enumerate(clouds):
        rows, voxel, _, coors, counts = _place(points, *settings)
        sums = rows.new_zeros(len(coors), rows.shape[1]).index_add_(0, voxel, rows)
        parts.append((sums.div_(counts[:, None]), pad(coors, (1, 0), value=index), counts))
    return tuple(torch.cat(column) for column in zip(*parts, strict=True))


def dynamic_scatter(feats: Tensor, coors: Tensor, form: str) -> tuple[Tensor, Tensor]:
    """For three columns below 2^11, 2^11 and 2^9, so that the keys sort as int32."""
    members = (coors.amin(1) >= 0).nonzero().flatten()
    x, y, z = coors.index_select(0, members).int().unbind(1)
    keys, order = ((x * 2048 + y) * 512 + z).sort(stable=True)
    members = members[order]
    _, run, lengths = torch.unique_consecutive(keys, return_inverse=True, return_counts=True)
    starts = lengths.cumsum(0) - lengths
    if form == "segment_reduce":  # the maximum; the other two forms give the mean
        reduced = torch.segment_reduce(feats.index_select(0, members), "max", lengths=lengths)
    elif form == "index_add":
        # Dropped points go to a spare first row.
        targets = members.new_zeros(len(feats)).scatter_(0, members, run + 1)
        sums = feats.new_zeros(len(starts) + 1, feats.shape[1]).index_add_(0, targets, feats)
        reduced = sums[1:] / lengths.unsqueeze(1)
    else:
        # Only weighted sums have a fast kernel.
        weights = lengths.to(feats.dtype).reciprocal()[run]
        reduced = embedding_bag(members, feats, starts, mode="sum", per_sample_weights=weights)
    return reduced, coors[members[starts]].int()


def pillar_scatter(features: Tensor, coors: Tensor, batch: int, shape: tuple[int, int]) -> Tensor:
    """For z, y, x cells that are all inside the map."""
    (ny, nx), channels = shape, features.shape[1]
    b, _, y, x = coors.long().unbind(1)
    planes = torch.arange(channels, device=coors.device)[:, None] * (ny * nx)
    places = planes + (b * (channels * ny * nx) + y * nx + x)
    flat = features.new_zeros(batch * channels * ny * nx)
    return flat.scatter_add_(0, places.flatten(), features.T.flatten()).view(batch, -1, ny, nx)


@cache
def _spconv_voxelizer(sizes: Floats, ranges: Floats, *counts: int) -> Any:
    from spconv.pytorch.utils import PointToVoxel

    return PointToVoxel(list(sizes), list(ranges), *counts)


def spconv_voxelize(
    points: Tensor, sizes: Floats, ranges: Floats, max_points: int, max_voxels: int
) -> Any:
    """A model builds its voxelizer once, so that is left out of the time."""
    counts = points.shape[1], max_voxels, max_points
    return _spconv_voxelizer(tuple(sizes), tuple(ranges), *counts)(points)
