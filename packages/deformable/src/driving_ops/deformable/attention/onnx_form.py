"""`multi_scale_deformable_attn` in standard ONNX operators: one `GridSample` a level."""

from torch import Tensor

from .._runtime.dtypes import sum_dtype
from ..bilinear.onnx_form import level_of, sample_level


def attention(
    value: Tensor, shapes: Tensor, starts: Tensor, locations: Tensor, weights: Tensor
) -> Tensor:
    dtype = sum_dtype(value.dtype, locations.dtype, weights.dtype)
    (batch, pixels, heads, depth), queries = value.shape, weights.shape[1]
    planes = value.to(dtype).permute(0, 2, 3, 1).reshape(batch * heads, depth, pixels)
    locations, weights = (t.to(dtype).transpose(1, 2).flatten(0, 1) for t in (locations, weights))
    sums = planes.new_zeros(batch * heads, 1, depth, queries)
    for shape, start, places, scales in zip(
        shapes.unbind(), starts.unbind(), locations.unbind(2), weights.unbind(2), strict=True
    ):
        sums = sums + sample_level(level_of(planes, shape, start), places, scales[:, None])
    return sums.reshape(batch, heads * depth, queries).transpose(1, 2).to(value.dtype)
