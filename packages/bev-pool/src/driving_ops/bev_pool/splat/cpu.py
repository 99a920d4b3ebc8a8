"""`splat` on CPU; see csrc/weighted_pool*.cpp."""

from typing import Any

from torch import Tensor

from .._runtime import native
from ..arguments import empty_gradients, nothing_pooled, zero_gradients


def splat(depth: Tensor, feat: Tensor, point_cells: Tensor, *plan: Any) -> Tensor:
    *tables, grid = plan
    bev = feat.new_empty(feat.shape[0], feat.shape[4], *grid)
    native.call("splat", *[tensor.contiguous() for tensor in (depth, feat, *tables)], bev)
    return bev


def splat_backward(
    grad: Tensor, depth: Tensor, feat: Tensor, point_cells: Tensor
) -> tuple[Tensor, Tensor]:
    if nothing_pooled(grad, depth, feat):
        return zero_gradients(depth, feat)
    gradients = empty_gradients(grad, depth, feat)
    tensors = grad, depth, feat, *gradients, point_cells
    native.call("splat_backward", *[tensor.contiguous() for tensor in tensors])
    return gradients
