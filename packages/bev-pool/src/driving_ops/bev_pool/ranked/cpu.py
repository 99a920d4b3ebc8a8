"""`bev_pool_v2` and `bev_pool_v3` on CPU; see csrc/weighted_pool*.cpp."""

from typing import Any

from torch import Tensor

from .._runtime import native
from ..arguments import empty_gradients, nothing_pooled, zero_gradients


def pool_ranks(depth: Tensor, feat: Tensor, *rest: Any) -> Tensor:
    *indices, (B, D, H, W, C) = rest
    bev = feat.new_empty(B, C, D, H, W)
    native.call("pool_ranks", *_contiguous(depth, feat, *indices), bev)
    return bev


def pool_ranks_backward(
    grad: Tensor, depth: Tensor, feat: Tensor, *indices: Tensor | None
) -> tuple[Tensor, Tensor]:
    if nothing_pooled(grad, depth, feat):
        return zero_gradients(depth, feat)
    gradients = empty_gradients(grad, depth, feat)
    native.call("pool_ranks_backward", *_contiguous(grad, depth, feat, *gradients, *indices))
    return gradients


def _contiguous(*tensors: Tensor | None) -> list[Tensor | None]:
    return [None if tensor is None else tensor.contiguous() for tensor in tensors]
