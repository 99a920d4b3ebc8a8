"""`dynamic_scatter` on the CPU."""

import torch
from torch import Tensor

from .._runtime import native
from .._runtime.reduction import REDUCTIONS


def scatter(feats: Tensor, coors: Tensor, reduce_type: str) -> tuple[Tensor, Tensor, Tensor]:
    feats, coors = native.dense_rows(feats), native.dense_rows(coors)
    points, columns = coors.shape
    point_voxel = coors.new_empty(points, dtype=torch.int32)
    groups = point_voxel.new_empty(2 * points + 1)
    voxels = native.call("scatter_group", coors, groups, point_voxel)
    voxel_feats = feats.new_empty((voxels, feats.shape[1]))
    voxel_coors = point_voxel.new_empty((voxels, columns))
    reduction = REDUCTIONS[reduce_type]
    native.call("scatter_reduce", feats, coors, groups, reduction, voxel_feats, voxel_coors)
    return voxel_feats, voxel_coors, point_voxel


def scatter_backward(
    grad: Tensor, point_voxel: Tensor, feats: Tensor | None, reduce_type: str
) -> Tensor:
    grad, point_voxel = native.dense_rows(grad), point_voxel.contiguous()
    out = grad.new_empty((point_voxel.shape[0], grad.shape[1]))
    if feats is None:
        native.call("scatter_spread_gradient", grad, point_voxel, reduce_type == "mean", out)
    else:
        native.call("scatter_route_gradient", grad, point_voxel, native.dense_rows(feats), out)
    return out
