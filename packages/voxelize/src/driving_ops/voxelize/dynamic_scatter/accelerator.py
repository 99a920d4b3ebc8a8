"""`dynamic_scatter` on CUDA and the NPU: a stable sort by cell, then the shared segment kernel.

The gradient is the shared gather kernel.
"""

import math

import torch
from torch import Tensor

from .._runtime import checks
from .._runtime.accelerator.lanes import launch_lanes
from .._runtime.accelerator.rows import gather_rows
from .._runtime.accelerator.segments import segment_max, segment_sum
from .._runtime.accelerator.sorting import SortedKeys, group_offsets, sort_into_groups, sort_keys
from ..unique_voxel.accelerator import number_runs
from . import function, kernels
from .function import Results, Scatter, ScatterBackward

# Keys up to this cover the grid of any real model, and an NPU sorts them in two passes.
_PACKED_CELLS = 2**48


@function.scatter.on_accelerator
def scatter(call: Scatter) -> Results:
    feats, coors = call.feats, call.coors
    if len(coors) == 0:
        return call.allocate_for(0)
    order, voxels = _sort_by_cell(coors)
    voxel_feats, voxel_coors, point_voxel = results = call.allocate_for(voxels.groups)
    launch_lanes(
        kernels.list_voxels_kernel,
        len(coors),
        voxel_coors=voxel_coors,
        point_voxel=point_voxel if call.return_map else None,
        voxels=voxels.keys,
        order=order,
        coors=coors,
        row_stride=coors.stride(0),
        column_stride=coors.stride(1),
        COLUMNS=coors.shape[1],
    )
    if call.reduce_type == "max":
        segment_max(feats, order, voxels, out=voxel_feats)
    else:
        segment_sum(feats, order, voxels, mean=call.reduce_type == "mean", out=voxel_feats)
    return results


@function.scatter_backward.on_accelerator
def scatter_backward(call: ScatterBackward) -> Tensor:
    grad, point_voxel = call.grad, call.point_voxel
    winners = mean_of = None
    if call.reduce_type != "sum":
        order, voxels = sort_into_groups(point_voxel, len(grad))
        if call.feats is not None:
            _, winners = segment_max(call.feats, order, voxels)
        else:
            mean_of = group_offsets(voxels.keys, voxels.groups)
    return gather_rows(
        grad, point_voxel, fill=0.0, mean_of=mean_of, winners=winners, out=call.allocate()
    )


def _sort_by_cell(coors: Tensor) -> tuple[Tensor, SortedKeys]:
    """The points sorted by cell, and their voxels in that order. A dropped point's is -1."""
    keys, largest = coors.new_empty(len(coors), dtype=torch.int64), coors.amax(0)
    launch_lanes(
        kernels.pack_kernel,
        len(coors),
        keys=keys,
        largest=largest,
        coors=coors,
        row_stride=coors.stride(0),
        column_stride=coors.stride(1),
        COLUMNS=coors.shape[1],
    )
    keys, order = sort_keys(keys, _PACKED_CELLS, narrow=False)
    voxels = number_runs(keys)
    # The one wait for the result's length also tells whether the keys were wide enough.
    last_voxel, *highest = torch.cat([voxels[-1:], largest]).tolist()
    if max(highest) >= 2**31 or math.prod(max(cell, 0) + 1 for cell in highest) > _PACKED_CELLS:
        return _sort_by_far_cell(coors)
    return order, SortedKeys(voxels, last_voxel + 1)


def _sort_by_far_cell(coors: Tensor) -> tuple[Tensor, SortedKeys]:
    """`_sort_by_cell` for cells too far apart to pack into one key.

    It adds a column at a time, to a key that holds each point's rank by the columns so far.
    """
    kept = coors.amin(1) >= 0
    cells = torch.where(kept[:, None], coors, 0).to(torch.int64)
    ranks = cells[:, 0]
    for column in range(1, cells.shape[1]):
        keys, order = sort_keys(torch.where(kept, ranks * 2**31 + cells[:, column], -1), 2**62)
        voxels = number_runs(keys)
        # The NPU has no `index_copy` or `scatter` for integers.
        ranks = torch.zeros_like(voxels).index_add_(0, order, voxels).to(torch.int64)
    last_voxel, highest = torch.stack([voxels[-1].to(torch.int64), cells.amax()]).tolist()
    checks.fits_int32("coors", highest)
    return order, SortedKeys(voxels, last_voxel + 1)
