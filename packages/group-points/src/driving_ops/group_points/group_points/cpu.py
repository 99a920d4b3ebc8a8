"""Grouping on CPU."""

from torch import Tensor

from .._runtime import native


def group_into(features: Tensor, indices: Tensor, result: Tensor) -> Tensor:
    """Fills and returns `result`, which may be some channels of a contiguous tensor."""
    native.call("group_points", features, indices.contiguous(), result)
    return result


def group_points_backward(grad: Tensor, indices: Tensor, num_points: int) -> Tensor:
    shape = grad.shape[0], grad.shape[1], num_points
    if grad.numel() == 0:
        return grad.new_zeros(shape)
    if grad.stride(3) != 1 or grad.stride(2) != grad.shape[3]:
        grad = grad.contiguous()
    result = grad.new_empty(shape)
    native.call("group_points_backward", grad, indices.contiguous(), result)
    return result
