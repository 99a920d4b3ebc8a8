"""`sparse_max_pool` on CUDA and the NPU."""

from typing import Any

from torch import Tensor

from .._runtime.accelerator.device import device_limits
from .._runtime.accelerator.launch import launch
from .._runtime.accelerator.rows import gatherable
from . import function, kernels
from .tiling import tile_pooling


@function.sparse_max_pool.on_accelerator
def sparse_max_pool(call: function.SparseMaxPool) -> tuple[Tensor, Tensor]:
    maxima, winners = call.allocate()
    _walk_taps(kernels.max_pool_kernel, maxima, winners, call.features, call.table)
    return maxima, winners


@function.sparse_max_pool_backward.on_accelerator
def sparse_max_pool_backward(call: function.SparseMaxPoolBackward) -> Tensor:
    result, winners = call.allocate(), gatherable(call.winners)
    _walk_taps(kernels.max_pool_backward_kernel, result, winners, call.grad, call.reverse)
    return result


def _walk_taps(kernel: Any, result: Tensor, winners: Tensor, rows: Tensor, table: Tensor) -> None:
    limits, (count, channels) = device_limits(result.device), result.shape
    tiling = tile_pooling(count, channels, result.dtype, limits)
    launch(
        kernel,
        tiling.split,
        result=result,
        winners=winners,
        rows=gatherable(rows),
        table=table.contiguous(),
        row_count=len(rows),
        count=count,
        taps=len(table) - 1,
        channels=channels,
        row_tiles=tiling.row_tiles,
        channel_tiles=tiling.channel_tiles,
        ROWS=tiling.tile_rows,
        CHANNELS=tiling.tile_channels,
        ALIGNMENT=tiling.alignment,
        NPU=limits.kind == "npu",
    )
