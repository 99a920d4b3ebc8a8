"""PV-RCNN++'s two ways to describe a grid of cells around each centre, with OpenPCDet's arguments.

`neighbor_type` 1 is a ball, and any other a cube. A centre takes its first `nsample` neighbours
in the order of their rows, or all of them if that is not positive.
"""

import math
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from ..packages import group_points
from . import nearby
from .places import places_in_groups, places_in_runs
from .precision import at_least_float32

_BALL = 1
_MEAN, _FIRST = 0, 1
# The library's search stops here whatever `nsample` is, and its checkpoints were trained so.
_MOST_TO_INTERPOLATE_FROM = 1000


def _mean_count(total: int, centres: int) -> int:
    """The library's layers keep this, to size the next call's scratch."""
    return math.ceil(total / max(centres, 1))


def _first_neighbours(block: nearby.Block, limit: int) -> Tensor:
    """[centres, at most `limit`] places in `block.points`, padded with -1."""
    places = block.is_near.nonzero()[:, 1]
    counts = block.is_near.count_nonzero(1)
    slots = torch.arange(max(int(counts.max()), 1), device=places.device)
    table = places.new_full((len(counts), len(slots)), -1)
    return table.masked_scatter_(slots < counts[:, None], places)[:, :limit]


@torch.no_grad()
def three_nn_for_vector_pool(
    support_xyz: Tensor,
    xyz_batch_cnt: Tensor,
    new_xyz: Tensor,
    new_xyz_grid_centers: Tensor,
    new_xyz_batch_cnt: Tensor,
    max_neighbour_distance: float,
    nsample: int,
    neighbor_type: int,
    avg_length_of_neighbor_idxs: int,
    num_total_grids: int,
    neighbor_distance_multiplier: float,
) -> tuple[Tensor, Tensor, Tensor]:
    """Distances and rows [M, cells, 3] of the centre's neighbours that are nearest to each cell.

    The nearest fills in for a second or a third. With none, they are infinity and -1.
    """
    xyz, centres, cells = map(at_least_float32, (support_xyz, new_xyz, new_xyz_grid_centers))
    if cells.shape != (wanted := (len(centres), int(num_total_grids), 3)):
        got = f"shape {list(cells.shape)}"
        raise ValueError(f"new_xyz_grid_centers must be {list(wanted)}, got {got}")
    distances = torch.full_like(cells, math.inf, memory_format=torch.contiguous_format)
    nearest = torch.full_like(distances, -1, dtype=torch.int32)
    reach = float(max_neighbour_distance * neighbor_distance_multiplier)
    limit = min(int(nsample) if nsample > 0 else len(xyz), _MOST_TO_INTERPOLATE_FROM)
    total = 0
    clouds = xyz, xyz_batch_cnt, centres, new_xyz_batch_cnt
    for block in nearby.blocks(*clouds, reach, neighbor_type == _BALL):
        places = _first_neighbours(block, limit)
        total += int((places >= 0).count_nonzero())
        # Place -1 reads the added last row. A search never picks a NaN.
        sources = functional.pad(xyz[block.points], (0, 0, 0, 1), value=math.nan)[places]
        lengths, slots = group_points.three_nn(cells[block.centres], sources)
        picks = places.gather(1, slots.flatten(1).long()).view_as(slots)
        rows = block.points[picks].int().masked_fill_(lengths.isinf(), -1)
        distances[block.centres] = lengths.where(rows >= 0, lengths[..., :1]).to(distances.dtype)
        nearest[block.centres] = rows.where(rows >= 0, rows[..., :1])
    return distances, nearest, torch.tensor(_mean_count(total, len(centres)), device="cpu")


def _members(
    blocks: Iterator[nearby.Block],
    xyz: Tensor,
    centres: Tensor,
    grid: Sequence[int],
    reach: float,
    nsample: int,
    pooling_type: int,
) -> Iterator[Tensor]:
    """[2, pairs] for each block: a cell, counted through all the centres' grids, and its point."""
    sides, strides = xyz.new_tensor(grid), xyz.new_tensor([grid[1] * grid[2], grid[2], 1]).long()
    cell_size = xyz.new_tensor(2 * reach) / sides
    for block in blocks:
        rows, places = block.is_near.nonzero().T
        owners, points = block.centres[rows], block.points[places]
        along_axes = ((xyz[points] - centres[owners] + reach) / cell_size).clamp_max(sides - 1)
        cells = owners * math.prod(grid) + (along_axes.long() * strides).sum(1)
        pairs = torch.stack([cells, points, rows])
        if pooling_type == _FIRST:
            pairs = pairs[:, places_in_groups(cells) == 0]
        yield pairs[:2, places_in_runs(pairs[2]) < nsample] if nsample > 0 else pairs[:2]


def vector_pool(
    support_xyz: Tensor,
    xyz_batch_cnt: Tensor,
    support_features: Tensor,
    new_xyz: Tensor,
    new_xyz_batch_cnt: Tensor,
    num_grid_x: int,
    num_grid_y: int,
    num_grid_z: int,
    max_neighbour_distance: float,
    num_c_out_each_grid: int,
    use_xyz: bool,
    num_mean_points_per_grid: int = 100,
    nsample: int = -1,
    neighbor_type: int = 0,
    pooling_type: int = _MEAN,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Each cell's features and offset, the mean number of points a centre, and each cell's count.

    `pooling_type` 0 takes the mean of a cell's points. 1 takes its first, and only such points
    count towards `nsample`.
    """
    grid, width = [int(num_grid_x), int(num_grid_y), int(num_grid_z)], int(num_c_out_each_grid)
    reach, (rows, channels) = float(max_neighbour_distance), support_features.shape
    if min(grid) < 1:
        raise ValueError(f"num_grid_x, num_grid_y and num_grid_z must be at least 1, got {grid}")
    if pooling_type not in (_MEAN, _FIRST):
        raise ValueError(f"pooling_type must be 0 or 1, got {pooling_type}")
    if rows != len(support_xyz) or width < 1 or channels % width:
        rule = f"be [{len(support_xyz)}, a multiple of {width}]"
        raise ValueError(f"support_features must {rule}, got shape {[rows, channels]}")

    xyz, centres = at_least_float32(support_xyz.detach()), at_least_float32(new_xyz.detach())
    clouds = xyz, xyz_batch_cnt, centres, new_xyz_batch_cnt
    blocks = nearby.blocks(*clouds, reach, neighbor_type == _BALL)
    members = _members(blocks, xyz, centres, grid, reach, int(nsample), pooling_type)
    cells, points = torch.cat([xyz.new_empty(2, 0, dtype=torch.int64), *members], 1)
    cells, order = cells.sort(stable=True)
    count, points = math.prod(grid), points[order]
    bounds = torch.searchsorted(cells, torch.arange(len(centres) * count + 1, device=cells.device))

    def means(table: Tensor, members: Tensor) -> Tensor:
        # Unlike a gather and a scatter, this stores no row for a pair and needs no float atomics.
        pooled = functional.embedding_bag(members, table, bounds[:-1], mode="mean")
        return pooled.view(len(centres), count * table.shape[1]).to(support_features.dtype)

    # The library adds up the channels that share an output, or lets the last overwrite the others.
    folds = at_least_float32(support_features).unflatten(1, (channels // width, width))
    features = means(folds.sum(1) if pooling_type == _MEAN else folds[:, -1], points)
    offsets = xyz[points] - centres[cells // count]
    offsets = means(offsets * bool(use_xyz), torch.arange(len(points), device=points.device))
    mean_count = torch.tensor([_mean_count(len(points), len(centres))], device="cpu").int()
    return features, offsets, mean_count, bounds.diff().view(-1, count).to(xyz_batch_cnt.dtype)
