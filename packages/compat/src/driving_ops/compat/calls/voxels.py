"""The libraries' voxelizers and scatters.

Every voxelizer here runs `voxelize.compat`'s, which takes the grids that the libraries take. The
package's own calls refuse one that misses part of its range.
"""

from functools import lru_cache
from typing import Any, cast

import torch
from torch import Tensor, nn

from ..packages import voxelize, voxelize_mmcv, voxelize_sdk
from .gradients import gradients


@lru_cache(maxsize=64)
def grid_size(sizes: tuple[float, ...], bounds: tuple[float, ...]) -> tuple[int, ...]:
    return tuple(voxelize_mmcv.Voxelization(sizes, bounds, -1).grid_size.tolist())


def point_cells(points: Tensor, sizes: Any, bounds: Any, layout: str) -> Tensor:
    """int32 [N, 3], with -1 for a point outside the grid."""
    zyx = cast(Tensor, voxelize_sdk.voxelization(points, sizes, bounds, -1, -1))
    return zyx if layout == "ZYX" else zyx.flip(1)


def hard_voxelize(
    points: Tensor, sizes: Any, bounds: Any, max_points: int, max_voxels: int, layout: str = "XYZ"
) -> tuple[Any, ...]:
    """The number of voxels, then their points, cells and counts. No gradient reaches `points`."""
    if -1 in (max_points, max_voxels):
        raise ValueError(
            f"max_points and max_voxels must be at least 1, got {max_points} and {max_voxels}"
        )
    found = voxelize_sdk.voxelization(
        points.detach(), sizes, bounds, max_points, max_voxels, layout=layout
    )
    return tuple(found)


def fill_voxels(outs: tuple[Tensor, Tensor, Tensor], *arguments: Any) -> int:
    """Writes `hard_voxelize(*arguments)` to the first rows of `outs`, and returns how many."""
    count, *results = hard_voxelize(*arguments)
    for out, result in zip(outs, results, strict=True):
        out[:count] = result
    return int(count)


def dynamic_scatter(
    feats: Tensor, coors: Tensor, reduce_type: Any = "max", return_map: bool = False
) -> tuple[Tensor, ...]:
    voxel_feats, cells, *rows = voxelize.dynamic_scatter(feats, coors, reduce_type, return_map)
    return voxel_feats, cells.to(coors.dtype), *rows


def scatter_layer_forward(self: nn.Module, points: Tensor, coors: Tensor) -> tuple[Tensor, ...]:
    """Takes a whole batch at once, where the libraries loop over its samples."""
    return dynamic_scatter(points, coors, "mean" if self.average_points else "max")


def _scatter_forward(feats: Tensor, coors: Tensor, reduce_type: str) -> list[Tensor]:
    voxel_feats, cells, rows = dynamic_scatter(feats, coors, reduce_type, return_map=True)
    counts = torch.bincount(rows + 1, minlength=len(cells) + 1)[1:]
    return [voxel_feats, cells, rows, counts.int()]


def _scatter_backward(
    grad_feats: Tensor,
    grad: Tensor,
    feats: Tensor,
    voxel_feats: Tensor,
    rows: Tensor,
    counts: Tensor,
    reduce_type: str,
) -> None:
    cells = rows[:, None].expand(-1, 3)  # stand-in cells with the same groups, in the same order
    (result,) = gradients(lambda x: dynamic_scatter(x, cells, reduce_type)[0], grad, feats)
    grad_feats.copy_(result)


SCATTER_BINARY = {
    "dynamic_point_to_voxel_forward": _scatter_forward,
    "dynamic_point_to_voxel_backward": _scatter_backward,
}
SCATTER_MODULE = {
    "dynamic_scatter": dynamic_scatter,
    "DynamicScatter.forward": scatter_layer_forward,
}
