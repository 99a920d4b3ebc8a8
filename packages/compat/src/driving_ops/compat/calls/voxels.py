"""mmcv's voxelizer and scatter, of which mmdet3d and BEVFusion each have a copy."""

from typing import Any

import torch
from torch import Tensor, nn

from ..packages import voxelize
from .gradients import gradients


def fill_voxels(outs: tuple[Tensor, Tensor, Tensor], *arguments: Any) -> int:
    """Writes `hard_voxelize(*arguments)` to the first rows of `outs`, and returns how many."""
    count, *results = voxelize.hard_voxelize(*arguments)
    for out, result in zip(outs, results, strict=True):
        out[:count] = result
    return count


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
    cells = rows[:, None].expand(-1, 3)  # these group and sort as the real cells did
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
