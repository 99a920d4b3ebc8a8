"""The functions of `mx_driving._C` that DrivingSDK's model examples call themselves."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ..calls import focal_loss, pooling
from ..calls import voxels as voxel_calls
from ..calls.gradients import gradients
from ..packages import bev_pool, voxelize

# A key packs a cell into the bits of a float32. These are the cells it has room for in x, y and z.
_KEY_GRID = (2048, 2048, 256)


def _key_axes(layout: str) -> tuple[int, int, int]:
    """The axes from a key's highest bits to its lowest."""
    if layout not in ("XYZ", "ZYX"):
        raise ValueError(f"layout must be 'XYZ' or 'ZYX', got {layout!r}")
    return (0, 1, 2) if layout == "XYZ" else (2, 1, 0)


def point_to_voxel(
    points: Tensor, voxel_sizes: Sequence[float], coor_ranges: Sequence[float], layout: str
) -> Tensor:
    """Keys, or -1.0 outside the grid. Without sizes, `points` are x, y, z cells already."""
    if len(voxel_sizes):
        grid = voxel_calls.grid_size(tuple(map(float, voxel_sizes)), tuple(map(float, coor_ranges)))
        if any(size > room for size, room in zip(grid, _KEY_GRID, strict=True)):
            raise ValueError(f"keys have room for a grid of {_KEY_GRID} cells, got {grid}")
        cells = voxel_calls.point_cells(points, voxel_sizes, coor_ranges, "XYZ")
    else:
        cells = points.view(torch.int32) if points.dtype == torch.float32 else points
    keys, inside = cells.new_zeros(len(cells)), cells.new_ones(len(cells), dtype=torch.bool)
    for axis in _key_axes(layout):
        keys = keys * _KEY_GRID[axis] + cells[:, axis]
        inside &= (cells[:, axis] >= 0) & (cells[:, axis] < _KEY_GRID[axis])
    # The bits of -1.0. Keys stay integers until the end, as most are subnormal when read as floats.
    minus_one = -0x40800000
    return keys.int().masked_fill(~inside, minus_one).view(torch.float32)


def _key_bits(voxels: Tensor) -> Tensor:
    return voxels.view(torch.int32) if voxels.dtype == torch.float32 else voxels


def voxel_to_point(
    voxels: Tensor, voxel_sizes: Sequence[float], coor_ranges: Sequence[float], layout: str
) -> Tensor:
    """The keys' cells, in `layout` order."""
    return voxelize.voxel_to_point(_key_bits(voxels), (1, 1, 1), (0, 0, 0, *_KEY_GRID), layout)


def unique_voxel(voxels: Tensor) -> tuple[Any, ...]:
    return tuple(voxelize.unique_voxel(_key_bits(voxels)))


def hard_voxelize(points: Tensor, *arguments: Any) -> tuple[Any, ...]:
    return voxel_calls.hard_voxelize(points, *arguments)


def dynamic_voxelization(points: Tensor, coors: Tensor, *grid_sizes_low: float) -> Tensor:
    """Fills `coors` [3, N] with z, y, x cells, and transposes it in place."""
    grid, sizes, low = grid_sizes_low[:3], grid_sizes_low[3:6], grid_sizes_low[6:]
    high = [start + cells * size for start, cells, size in zip(low, grid, sizes, strict=True)]
    return coors.t_().copy_(voxel_calls.point_cells(points, sizes, [*low, *high], "ZYX"))


def bev_pool_v2(
    depth: Tensor,
    feat: Tensor,
    ranks_depth: Tensor,
    ranks_feat: Tensor,
    ranks_bev: Tensor,
    lengths: Tensor,
    starts: Tensor,
    *grid: int,
) -> Tensor:
    ranks, shape = (ranks_depth, ranks_feat, ranks_bev), (*pooling.sizes(grid), feat.shape[-1])
    pooled = bev_pool.bev_pool_v2(depth, feat, *ranks, shape, starts, lengths)
    return pooling.channels_last(pooled).contiguous()


def bev_pool_v2_backward(
    grad: Tensor,
    depth: Tensor,
    feat: Tensor,
    ranks_depth: Tensor,
    ranks_feat: Tensor,
    ranks_bev: Tensor,
    *intervals_and_grid: Any,
) -> tuple[Tensor, ...]:
    """The intervals here are runs of one `ranks_feat`, and cover every rank."""

    def pool(depth: Tensor, feat: Tensor) -> Tensor:
        ranks = ranks_depth, ranks_feat, ranks_bev
        return pooling.channels_last(bev_pool.bev_pool_v3(depth, feat, *ranks, grad.shape))

    return gradients(pool, grad, depth, feat)


STAGES = {
    "point_to_voxel": point_to_voxel,
    "voxel_to_point": voxel_to_point,
    "unique_voxel": unique_voxel,
    "hard_voxelize": hard_voxelize,
    "dynamic_voxelization": dynamic_voxelization,
    "npu_bev_pool": pooling.bev_pool_forward,
    "npu_bev_pool_backward": pooling.bev_pool_backward,
    "npu_bev_pool_v2": bev_pool_v2,
    "npu_bev_pool_v2_backward": bev_pool_v2_backward,
    "sigmoid_focal_loss": focal_loss.fill_loss,
    "sigmoid_focal_loss_backward": focal_loss.fill_gradient,
}
