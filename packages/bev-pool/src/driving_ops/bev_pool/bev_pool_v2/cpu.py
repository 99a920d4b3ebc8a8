"""`bev_pool_v2` and `bev_pool_v3` on CPU; see csrc/weighted_pool*.cpp."""

from typing import Any

from torch import Tensor

from .._runtime import native
from ..arguments import empty_gradients, nothing_pooled, zero_gradients


def pool_ranks(depth: Tensor, feat: Tensor, *rest: Any) -> Tensor:
    *indices, (B, D, H, W, C) = rest
    bev = feat.new_empty(B, C, D, H, W)
    native.call("pool_ranks", depth.contiguous(), feat.contiguous(), *_dense(*indices), bev)
    return bev


def pool_ranks_backward(
    grad: Tensor, depth: Tensor, feat: Tensor, *indices: Any
) -> tuple[Tensor, Tensor]:
    if nothing_pooled(grad, depth, feat):
        return zero_gradients(depth, feat)
    gradients = empty_gradients(grad, depth, feat)
    inputs = grad.contiguous(), depth.contiguous(), feat.contiguous()
    native.call("pool_ranks_backward", *inputs, *gradients, *_dense(*indices))
    return gradients


def _dense(ranks_depth: Tensor, ranks_feat: Tensor, *others: Tensor | None) -> list[Tensor | None]:
    """Contiguous, and with one dtype for the two vectors that the inner loops read."""
    if ranks_depth.dtype != ranks_feat.dtype:
        ranks_depth, ranks_feat = ranks_depth.long(), ranks_feat.long()
    vectors = ranks_depth, ranks_feat, *others
    return [None if vector is None else vector.contiguous() for vector in vectors]
