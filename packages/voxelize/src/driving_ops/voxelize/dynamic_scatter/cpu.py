"""`dynamic_scatter` on the CPU."""

import torch
from torch import Tensor

from .._runtime import native
from .._runtime.reduction import REDUCTIONS


def scatter(
    feats: Tensor, coors: Tensor, reduce_type: str, return_map: bool
) -> tuple[Tensor, Tensor, Tensor]:
    feats, coors = native.dense_rows(feats), coors.contiguous()
    points, columns = coors.shape
    groups = coors.new_empty(2 * points + 1, dtype=torch.int32)
    voxels = native.call("scatter_group", coors, groups)
    results = (
        feats.new_empty(voxels, feats.shape[1]),
        groups.new_empty(voxels, columns),
        groups.new_empty(points if return_map else 0),
    )
    native.call("scatter_reduce", feats, coors, groups, REDUCTIONS[reduce_type], *results)
    return results


def scatter_backward(
    grad: Tensor, point_voxel: Tensor, feats: Tensor | None, reduce_type: str
) -> Tensor:
    grad, point_voxel = native.dense_rows(grad), point_voxel.contiguous()
    out = grad.new_empty(point_voxel.shape[0], grad.shape[1])
    maximised = None if feats is None else native.dense_rows(feats)
    native.call("scatter_backward", grad, point_voxel, maximised, reduce_type == "mean", out)
    return out
