"""Suppression on CUDA and the NPU. The host waits only for the number of boxes kept."""

import math
from typing import Any

import torch
from torch import Tensor

from .._runtime.accelerator.device import device_limits
from .._runtime.accelerator.launch import launch
from ..planes import box_planes
from . import function, kernels, tiling
from .function import Suppress

# Room for a cosine, a sine, 7 numbers and 4 digits of a group.
_MOST_PLANES = 16


@function.bev_nms.on_accelerator
def bev_nms(call: Suppress) -> Tensor:
    boxes, most_kept = call.boxes.detach(), call.most_kept()
    count, box_numbers = boxes.shape
    if most_kept == 0:
        return call.allocate_for(0)
    order = _by_falling_score(call.scores.detach())
    if call.groups is None:
        planes = box_planes(boxes, order, rotated=call.rotated)
    else:
        # The NPU's vector unit compares only floats, so a group is cut into 16-bit digits, each of
        # which is exact as a float.
        digits = call.groups.index_select(0, order).view(torch.int16).view(count, -1).mT
        planes = box_planes(boxes, order, rotated=call.rotated, spare_rows=len(digits))
        planes[-len(digits) :].copy_(digits)
    blocks = tiling.tile_blocks(count, planes.dtype, device_limits(boxes.device))

    table_rows = tiling.KEPT_SHARES + blocks[0].count
    table = planes.new_empty((table_rows, tiling.BLOCK_BOXES), dtype=torch.float16)
    kept, kept_planes = order.new_empty(most_kept, dtype=torch.int32), torch.empty_like(planes)
    totals = kept.new_empty(len(blocks))
    threshold = min(call.iou_threshold, 1.0)
    # A kernel's float argument would round float64.
    wide_threshold = planes.new_full((1,), threshold) if planes.dtype == torch.float64 else None
    for number, block in enumerate(blocks):
        shared: dict[str, Any] = {
            "table": table,
            "totals": totals,
            "planes": planes,
            "block": number,
            "first": block.first,
            "count": block.count,
            "shares": block.shares,
            "stride": count,
            "plane_count": len(planes),
            "most_kept": most_kept,
            "BLOCK": tiling.BLOCK_BOXES,
        }
        pairs = {
            "threshold": threshold,
            "wide_threshold": wide_threshold,
            "box_numbers": box_numbers,
            "column_tiles": block.within.column_tiles,
            "ROWS": block.within.tile_rows,
            "COLUMNS": block.within.tile_columns,
            **shared,
        }
        launch(kernels.earlier_kernel, block.earlier, kept_planes=kept_planes, **pairs)
        launch(kernels.within_kernel, block.within.split, row_tiles=block.within.row_tiles, **pairs)
        launch(
            kernels.greedy_kernel,
            block.greedy,
            kept=kept,
            kept_planes=kept_planes,
            PLANES=_MOST_PLANES,
            **shared,
        )
    kept = kept[: int(totals[-1])]
    return torch.index_select(order, 0, kept, out=call.allocate_for(len(kept)))


def _by_falling_score(scores: Tensor) -> Tensor:
    # Sorting the negated scores upwards puts NaN last. A device may sort by bits, so ties need
    # equal bits: `0 - x` is never -0, and `nan_to_num` leaves one kind of NaN.
    keys = torch.nan_to_num(0 - scores, nan=math.nan, posinf=math.inf, neginf=-math.inf)
    return torch.sort(keys, stable=True).indices
