"""`multi_scale_deformable_attn` in standard ONNX operators: one `GridSample` a level."""

from torch import Tensor

from .._runtime.dtypes import sum_dtype
from ..bilinear.onnx_form import sum_over_levels


def attention(
    value: Tensor, shapes: Tensor, starts: Tensor, locations: Tensor, weights: Tensor
) -> Tensor:
    dtype = sum_dtype(value.dtype, locations.dtype, weights.dtype)
    (batch, pixels, heads, depth), queries = value.shape, weights.shape[1]
    planes = value.to(dtype).permute(0, 2, 3, 1).reshape(batch * heads, depth, pixels)
    by_head = (batch * heads, 1, queries, weights.shape[4], weights.shape[3])
    locations = locations.to(dtype).permute(0, 2, 1, 4, 3, 5).reshape(*by_head, 2)[:, 0]
    weights = weights.to(dtype).permute(0, 2, 1, 4, 3).reshape(*by_head, 1)[:, 0]
    sums = sum_over_levels(planes, shapes, starts, locations, weights)
    return sums.reshape(batch, heads * depth, queries).transpose(1, 2).to(value.dtype)
