"""The matrix products of the convolution, which are torch's.

`weight` is `[groups, Cout / groups, terms]` and `columns` is `[groups, outputs, terms]`. The result
and its gradient are `[groups, Cout / groups, outputs]`.

On a CPU, one group is multiplied as a 1 x 1 convolution of channels-last images. torch's library
for those uses AVX-512 on AMD's processors too, where its matrix products take twice as long. A
device's convolutions may sum their gradients in any order, so they are not used.
"""

import torch
from torch import Tensor

from .._runtime.conv_precision import convolutions_allow_tf32, products_allow_tf32
from .._runtime.dtypes import sum_dtype


def column_dtypes(maps: Tensor) -> tuple[torch.dtype, torch.dtype]:
    """That in which columns are gathered, and that in which they are multiplied."""
    # Few processors multiply half floats as fast as float32.
    dtype = sum_dtype(maps.dtype) if maps.is_cpu else maps.dtype
    # A float32 product would then be less precise than torch lets a convolution be.
    if (
        maps.is_cuda
        and dtype == torch.float32
        and products_allow_tf32() > convolutions_allow_tf32()
    ):
        return dtype, torch.float64
    return dtype, dtype


def multiply(weight: Tensor, columns: Tensor, bias: Tensor | None) -> Tensor:
    if _is_for_convolutions(weight):
        with torch.autocast("cpu", enabled=False):
            result = torch.conv2d(_as_image(columns), weight[0, :, :, None, None], bias)
        return result[:, :, 0]
    # Autocast leaves calls with `out=` alone.
    result = columns.new_empty(*weight.shape[:2], columns.shape[1])
    if bias is None:
        return torch.bmm(weight, columns.mT, out=result)
    return torch.baddbmm(bias.reshape(len(weight), -1, 1), weight, columns.mT, out=result)


def in_groups(grad: Tensor, weight: Tensor) -> Tensor:
    """`grad` `[B, Cout, h, w]` in the shape, dtype and layout that the two gradients below take."""
    if _is_for_convolutions(weight):
        return dense(grad.permute(0, 2, 3, 1), weight.dtype).view(1, -1, weight.shape[1]).mT
    return dense(grad.transpose(0, 1), weight.dtype).view(*weight.shape[:2], -1)


def weight_grad(grad: Tensor, weight: Tensor, columns: Tensor) -> Tensor:
    if _is_for_convolutions(weight):
        return _convolution_grad(grad, weight, columns, 1).view(weight.shape)
    return torch.bmm(grad, columns, out=torch.empty_like(weight))


def columns_grad(grad: Tensor, weight: Tensor) -> Tensor:
    result = grad.new_empty(len(grad), grad.shape[2], weight.shape[2])
    if _is_for_convolutions(weight):
        return _convolution_grad(grad, weight, result, 0)[:, :, 0].mT
    return torch.bmm(grad.mT, weight, out=result)


def dense(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    """Contiguous and in `dtype`, by one copy at most."""
    return tensor.to(dtype, memory_format=torch.contiguous_format).contiguous()


def _is_for_convolutions(weight: Tensor) -> bool:
    return weight.is_cpu and weight.dtype == torch.float32 and len(weight) == 1


def _as_image(rows: Tensor) -> Tensor:
    return rows.view(1, 1, *rows.shape[1:]).permute(0, 3, 1, 2)


def _convolution_grad(grad: Tensor, weight: Tensor, columns: Tensor, argument: int) -> Tensor:
    """That of the columns (0) or of the weight (1). It does not read that argument's values."""
    tensors = _as_image(grad.mT), _as_image(columns), weight[0, :, :, None, None]
    window = [1, 1], [0, 0], [1, 1], False, [0, 0], 1
    wanted = [index == argument for index in range(3)]
    grads: list[Tensor] = torch.ops.aten.convolution_backward(*tensors, None, *window, wanted)
    return grads[argument]
