"""`sparse_conv` and its gradients on CUDA and the NPU, which multiply in different ways."""

from torch import Tensor

from .._runtime.accelerator.device import device_limits
from .._runtime.accelerator.launch import launch
from .._runtime.accelerator.tiling import ceil_div
from . import function, on_cuda, on_npu, sum_kernels
from .tiling import PART_ROWS, tile_sums


@function.sparse_conv.on_accelerator
def sparse_conv(call: function.SparseConv) -> Tensor:
    is_npu = device_limits(call.features.device).kind == "npu"
    return on_npu.convolve(call) if is_npu else on_cuda.convolve(call)


@function.weight_grad.on_accelerator
def weight_grad(call: function.WeightGrad) -> Tensor:
    result = call.allocate()
    if call.features.numel() == 0 or call.grad.numel() == 0:
        return result.zero_()
    device = on_npu if device_limits(result.device).kind == "npu" else on_cuda
    sums = device.partial_weight_gradients(call).flatten(1)
    _sum_rows(sums, len(sums), result)
    return result


@function.bias_grad.on_accelerator
def bias_grad(call: function.BiasGrad) -> Tensor:
    result = call.allocate()
    if call.grad.numel() == 0:
        return result.zero_()
    sums = result.new_empty(ceil_div(len(call.grad), PART_ROWS), len(result))
    _sum_rows(call.grad.contiguous(), PART_ROWS, sums)
    _sum_rows(sums, len(sums), result)
    return result


def _sum_rows(rows: Tensor, part_rows: int, sums: Tensor) -> None:
    """Fills `sums` with a row for every `part_rows` of the contiguous `rows`."""
    count, columns = rows.shape
    tiling = tile_sums(ceil_div(count, part_rows), columns, rows.dtype, device_limits(rows.device))
    launch(
        sum_kernels.sum_rows_kernel,
        tiling.split,
        sums=sums,
        rows=rows,
        row_count=count,
        part_rows=part_rows,
        columns=columns,
        column_tiles=tiling.channel_tiles,
        ROWS=tiling.tile_rows,
        COLUMNS=tiling.tile_channels,
        ALIGNMENT=tiling.alignment,
    )
