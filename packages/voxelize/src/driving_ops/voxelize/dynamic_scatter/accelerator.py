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
from .._runtime.accelerator.sorting import (
    SortedKeys,
    group_offsets,
    narrow_index,
    sort_into_groups,
    sort_keys,
)
from ..npu import argsort, on_npu
from ..unique_voxel.accelerator import number_runs
from . import function, kernels
from .function import Results, Scatter, ScatterBackward

# Keys up to this cover the grid of any real model, and an NPU sorts them in two passes.
_PACKED_CELLS = 2**48


@function.scatter.on_accelerator
def scatter(call: Scatter) -> Results:
    feats, coors = call.feats, call.coors
    if coors.shape[0] == 0:
        return call.allocate_for(0)
    npu = on_npu(coors)
    # int64 cells that this changes are dropped or refused.
    cells = narrow_index(coors, checks.MAX_ITEMS) if npu else coors
    order, voxels = _sort_by_cell(coors, cells, npu)
    voxel_feats, voxel_coors, point_voxel = results = call.allocate_for(voxels.groups)
    list_voxels = _gather_voxels if npu else _scatter_voxels
    offsets = list_voxels(
        voxel_coors, point_voxel if call.return_map else None, voxels, order, cells
    )
    if call.reduce_type == "max":
        segment_max(feats, order, offsets, out=voxel_feats)
    else:
        segment_sum(feats, order, offsets, mean=call.reduce_type == "mean", out=voxel_feats)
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


def _scatter_voxels(
    voxel_coors: Tensor,
    point_voxel: Tensor | None,
    voxels: SortedKeys,
    order: Tensor,
    coors: Tensor,
) -> SortedKeys:
    """Fills the first two arguments, and returns the voxels' segments of `order`."""
    row_stride, column_stride = coors.stride()
    launch_lanes(
        kernels.list_voxels_kernel,
        coors.shape[0],
        voxel_coors=voxel_coors,
        point_voxel=point_voxel,
        voxels=voxels.keys,
        order=order,
        coors=coors,
        row_stride=row_stride,
        column_stride=column_stride,
        COLUMNS=coors.shape[1],
    )
    return voxels


def _gather_voxels(
    voxel_coors: Tensor,
    point_voxel: Tensor | None,
    voxels: SortedKeys,
    order: Tensor,
    coors: Tensor,
) -> Tensor:
    """`_scatter_voxels` for the NPU."""
    offsets = group_offsets(voxels.keys, voxels.groups)
    torch.index_select(coors, 0, order.index_select(0, offsets[:-1]), out=voxel_coors)
    if point_voxel is not None:
        torch.index_select(voxels.keys, 0, argsort(order), out=point_voxel)
    return offsets


def _pack(coors: Tensor, largest: Tensor, *, in_words: bool) -> Tensor:
    """int64 keys that rise with the cells, if they fit; -1 for a dropped point."""
    size, columns = coors.shape
    keys = coors.new_empty(size, dtype=torch.int64)
    if in_words:
        launch_lanes(
            kernels.pack_words_kernel,
            size,
            words=keys.view(torch.int32),
            largest=largest.to(torch.int32),
            coors=coors,
            COLUMNS=columns,
        )
        return keys
    row_stride, column_stride = coors.stride()
    launch_lanes(
        kernels.pack_kernel,
        size,
        keys=keys,
        largest=largest,
        coors=coors,
        row_stride=row_stride,
        column_stride=column_stride,
        COLUMNS=columns,
    )
    return keys


def _fits_keys(extents: list[int], *, in_words: bool) -> bool:
    """Whether `_pack` keeps apart the cells of a grid with these `extents`."""
    if in_words:
        # The second pass sorts all but a key's lowest 24 bits as a float32, which holds 24: the
        # high word's, or 16 of those and the rest of the low word.
        high, low = math.prod(extents[:-2]), math.prod(extents[-2:])
        return (high <= 2**24 and low <= 2**24) or (high <= 2**16 and low < 2**31)
    return max(extents) <= 2**31 and math.prod(extents) <= _PACKED_CELLS


def _sort_by_cell(coors: Tensor, cells: Tensor, npu: bool) -> tuple[Tensor, SortedKeys]:
    """The points sorted by cell, and their voxels in that order. A dropped point's is -1.

    `cells` are `coors` as the device's kernels read them.
    """
    largest = coors.amax(0)
    keys, order = sort_keys(_pack(cells, largest, in_words=npu), _PACKED_CELLS, narrow=False)
    voxels = number_runs(keys)
    # The one wait for the result's length also tells whether the keys were wide enough.
    last_voxel, *highest = torch.cat([voxels[-1:], largest]).tolist()
    if not _fits_keys([max(cell, 0) + 1 for cell in highest], in_words=npu):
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
