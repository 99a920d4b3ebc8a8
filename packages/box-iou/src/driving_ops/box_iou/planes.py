"""Boxes as the Triton kernels read them."""

import torch
from torch import Tensor

from . import plane_kernels
from ._runtime.accelerator.device import device_limits
from ._runtime.accelerator.lanes import launch_lanes
from ._runtime.dtypes import sum_dtype


def box_planes(
    boxes: Tensor, order: Tensor | None = None, *, rotated: bool = True, spare_rows: int = 0
) -> Tensor:
    """`boxes[order]`, `[N, k]`, as rows of N cosines, N sines, and each column.

    `spare_rows` follow, for the caller to fill.
    """
    (count, box_numbers), dtype = boxes.shape, sum_dtype(boxes.dtype)
    planes = boxes.new_empty((2 + box_numbers + spare_rows, count), dtype=dtype)
    if dtype == torch.float32 and device_limits(boxes.device).kind == "cuda":
        box_stride, column_stride = boxes.stride()
        launch_lanes(
            plane_kernels.planes_kernel,
            count,
            planes=planes,
            boxes=boxes,
            order=order,
            box_stride=box_stride,
            column_stride=column_stride,
            box_numbers=box_numbers,
            rotated=int(rotated),
        )
        return planes
    # In an NPU's kernel the sines would be the compiler's polynomial, and the strided loads scalar.
    rows = boxes.detach() if order is None else boxes.detach().index_select(0, order)
    columns = rows.to(dtype).mT
    yaw = columns[-1:] if rotated else torch.zeros_like(columns[-1:])
    torch.cat([yaw.cos(), yaw.sin(), columns], out=planes[: 2 + box_numbers])
    return planes
