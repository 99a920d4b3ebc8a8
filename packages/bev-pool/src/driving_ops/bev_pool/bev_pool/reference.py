"""The definition of `bev_pool`, in plain PyTorch."""

import torch
from torch import Tensor


def bev_pool(feat: Tensor, geom_feat: Tensor, B: int, D: int, H: int, W: int) -> Tensor:
    kept = ((geom_feat >= 0) & (geom_feat < torch.tensor([H, W, D, B]))).all(1)
    h, w, d, b = geom_feat[kept].long().unbind(1)
    bev = feat.new_zeros(B, D, H, W, feat.shape[1])
    return bev.index_put((b, d, h, w), feat[kept], accumulate=True).movedim(-1, 1)
