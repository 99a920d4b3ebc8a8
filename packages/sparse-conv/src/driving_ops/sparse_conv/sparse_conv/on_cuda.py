"""The launches of CUDA's matrix products."""

import torch
from torch import Tensor

from .._runtime.accelerator.launch import launch
from .._runtime.conv_precision import convolutions_allow_tf32
from .._runtime.dtypes import sum_dtype
from . import kernels
from .function import SparseConv, WeightGrad
from .tiling import (
    STEPS_PER_MASK,
    Precision,
    ProductTiling,
    tile_convolution,
    tile_weight_gradient,
    weight_layout,
)


def convolve(call: SparseConv) -> Tensor:
    features, weight, bias, result = call.features, call.weight, call.bias, call.allocate()
    (inputs, in_channels), (outputs, out_channels) = features.shape, result.shape
    precision, layout = _precision(features.dtype), weight_layout(weight)
    tiling = tile_convolution(outputs, in_channels, out_channels, features.dtype, precision, layout)
    out_stride, tap_stride, in_stride = weight.stride()
    launch(
        kernels.convolution_kernel,
        tiling.split,
        result=result,
        features=features.contiguous(),
        weight=weight,
        bias=bias,
        table=call.table.contiguous(),
        inputs=inputs,
        outputs=outputs,
        taps=weight.shape[1],
        in_channels=in_channels,
        out_channels=out_channels,
        out_stride=out_stride,
        tap_stride=tap_stride,
        in_stride=in_stride,
        bias_stride=0 if bias is None else bias.stride(0),
        DENSE_AXIS=layout.dense_axis,
        WEIGHT_ALIGNMENT=layout.alignment,
        PRECISION=precision,
        **_launch_sizes(tiling),
    )
    return result


def partial_weight_gradients(call: WeightGrad) -> Tensor:
    """Widened `[sums, Cout, K, Cin]`, which add up to the gradient."""
    features = call.features
    (inputs, in_channels), (outputs, out_channels) = features.shape, call.grad.shape
    taps, precision = call.table.shape[0] - 1, _precision(features.dtype)
    tiling = tile_weight_gradient(
        outputs, taps, in_channels, out_channels, features.dtype, precision
    )
    shape = tiling.sums, out_channels, taps, in_channels
    sums = features.new_empty(shape, dtype=sum_dtype(features.dtype))
    launch(
        kernels.weight_gradient_kernel,
        tiling.split,
        sums=sums,
        features=features.contiguous(),
        grad=call.grad.contiguous(),
        table=call.table.contiguous(),
        sum_count=tiling.sums,
        inputs=inputs,
        outputs=outputs,
        taps=taps,
        in_channels=in_channels,
        out_channels=out_channels,
        PRECISION=precision,
        **_launch_sizes(tiling),
    )
    return sums


def _launch_sizes(tiling: ProductTiling) -> dict[str, int]:
    return {
        "num_warps": tiling.warps,
        "ROWS": tiling.rows,
        "IN": tiling.in_channels,
        "OUT": tiling.out_channels,
        "STEPS": STEPS_PER_MASK,
        "IN_ALIGNMENT": tiling.in_alignment,
        "OUT_ALIGNMENT": tiling.out_alignment,
    }


def _precision(dtype: torch.dtype) -> Precision:
    """TF32 where torch's own convolutions may use it."""
    return "tf32" if dtype == torch.float32 and convolutions_allow_tf32() else "ieee"
