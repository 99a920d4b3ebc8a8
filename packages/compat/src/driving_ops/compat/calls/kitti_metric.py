"""The overlaps behind KITTI's metric, for which both libraries have a numba kernel for CUDA."""

from typing import Any

import torch

from .boxes import mirrored, overlaps, require_columns


def rotate_iou_gpu_eval(
    boxes: Any, query_boxes: Any, criterion: int = -1, device_id: int = 0
) -> Any:
    """float32 [N, K] for NumPy boxes (x, y, size x, size y, clockwise yaw), computed on the CPU.

    `criterion` divides the intersection by the union (-1), the query's area (0), the box's (1), or
    by nothing.
    """
    rows, queries = (torch.from_numpy(array.astype("float32")) for array in (boxes, query_boxes))
    if not len(rows) or not len(queries):
        return rows.new_zeros(len(rows), len(queries)).numpy()
    require_columns(5, boxes=rows, query_boxes=queries)
    rows, queries = mirrored(rows), mirrored(queries)
    if criterion == 0:
        return overlaps(queries, rows, "iof").T.contiguous().numpy()
    return overlaps(rows, queries, {-1: "iou", 1: "iof"}.get(criterion, "overlap")).numpy()


MODULE = {"rotate_iou_gpu_eval": rotate_iou_gpu_eval}
