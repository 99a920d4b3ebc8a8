"""`bev_pool` on CPU; see csrc/bev_pool.cpp."""

from torch import Tensor

from .._runtime import native


def bev_pool(feat: Tensor, geom_feat: Tensor, B: int, D: int, H: int, W: int) -> Tensor:
    bev = feat.new_empty(B, feat.shape[1], D, H, W)
    native.call("bev_pool", native.dense_rows(feat), native.dense_rows(geom_feat), bev)
    return bev


def bev_pool_backward(grad: Tensor, geom_feat: Tensor) -> Tensor:
    grad_feat = grad.new_empty(geom_feat.shape[0], grad.shape[1])
    native.call("bev_pool_backward", grad.contiguous(), native.dense_rows(geom_feat), grad_feat)
    return grad_feat
