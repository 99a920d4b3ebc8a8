"""`pillar_scatter` on CPU; see csrc/pillar.cpp."""

from torch import Tensor

from .._runtime import native
from ..arguments import x_column


def pillar_scatter(
    features: Tensor, coors: Tensor, batch_size: int, output_shape: list[int], layout: str
) -> Tensor:
    result = features.new_empty(batch_size, features.shape[1], *output_shape)
    features, coors = native.dense_rows(features), native.dense_rows(coors)
    native.call("pillar_scatter", features, coors, x_column(layout), result)
    return result


def pillar_scatter_backward(grad: Tensor, coors: Tensor, layout: str) -> Tensor:
    result = grad.new_empty(coors.shape[0], grad.shape[1])
    grad, coors = grad.contiguous(), native.dense_rows(coors)
    native.call("pillar_scatter_backward", grad, coors, x_column(layout), result)
    return result
