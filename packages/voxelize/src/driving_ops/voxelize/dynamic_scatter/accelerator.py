"""`dynamic_scatter` on CUDA and the NPU: a stable sort by cell, then the shared segment kernel."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from .._runtime import checks
from .._runtime.accelerator.rows import gather_rows
from .._runtime.accelerator.segments import segment_max, segment_sum
from .._runtime.accelerator.sorting import group_by_key, prefix_sum, sort_keys

if TYPE_CHECKING:
    from .function import Results, Scatter, ScatterBackward

# Room for the grid of any real model, and two sorting passes on an NPU.
_PACKED_CELLS = 2**48


def scatter(call: Scatter) -> Results:
    feats, coors, reduce_type = call.feats, call.coors, call.reduce_type
    if coors.shape[0] == 0:
        return call.allocate_for(0)
    order, sorted_voxels, voxels = _sort_by_cell(coors)
    borders = torch.arange(voxels + 1, dtype=torch.int32, device=coors.device)
    offsets = torch.searchsorted(sorted_voxels, borders, out_int32=True)
    if reduce_type == "max":
        voxel_feats, _ = segment_max(feats, order, offsets)
    else:
        voxel_feats = segment_sum(feats, order, offsets, mean=reduce_type == "mean")
    voxel_coors = coors.index_select(0, order.index_select(0, offsets[:-1])).to(torch.int32)
    point_voxel = _unsorted(sorted_voxels, order) if call.return_map else order.new_empty(0)
    return voxel_feats, voxel_coors, point_voxel


def scatter_backward(call: ScatterBackward) -> Tensor:
    grad, point_voxel, feats = call.grad, call.point_voxel, call.feats
    if call.reduce_type == "sum":
        return gather_rows(grad, point_voxel, fill=0.0)
    order, offsets = group_by_key(point_voxel, grad.shape[0])
    if feats is not None:
        _, winners = segment_max(feats, order, offsets)
        return gather_rows(grad, point_voxel, fill=0.0, winners=winners)
    counts = (offsets[1:] - offsets[:-1]).to(torch.promote_types(grad.dtype, torch.float32))
    return gather_rows(grad, point_voxel, fill=0.0, scales=counts.reciprocal())


def _sort_by_cell(coors: Tensor) -> tuple[Tensor, Tensor, int]:
    """The points in the order of their cells, the voxels of those, and the number of voxels."""
    kept = coors.amin(1) >= 0
    cells = torch.where(kept[:, None], coors, 0).to(torch.int64)
    largest = cells.amax(0)
    keys = cells[:, 0]
    for column in range(1, cells.shape[1]):
        keys = keys * (largest[column] + 1) + cells[:, column]
    order, voxels = _rank(torch.where(kept, keys, -1), _PACKED_CELLS)
    # The one wait for the result's length also tells whether the keys were wide enough.
    last_voxel, *extents = torch.cat([voxels[-1:].to(torch.int64), largest]).tolist()
    checks.fits_int32("coors", max(extents))
    if math.prod(extent + 1 for extent in extents) > _PACKED_CELLS:
        # A rank and one more column always fit in a key.
        keys = cells[:, 0]
        for column in range(1, cells.shape[1]):
            keys = keys * 2**31 + cells[:, column]
            order, voxels = _rank(torch.where(kept, keys, -1), 2**62)
            keys = _unsorted(voxels, order).to(torch.int64)
        last_voxel = int(voxels[-1])
    return order, voxels, last_voxel + 1


def _rank(keys: Tensor, bound: int) -> tuple[Tensor, Tensor]:
    """The stable order of `keys`, and in that order their rank among distinct keys; -1 stays."""
    keys, order = sort_keys(keys, bound)
    is_new = keys != torch.cat([keys.new_full((1,), -1), keys[:-1]])
    return order, prefix_sum(is_new)[1:] - 1


def _unsorted(values: Tensor, order: Tensor) -> Tensor:
    # The NPU has no `index_copy` or `scatter` for integers.
    return torch.zeros_like(values).index_add_(0, order, values)
