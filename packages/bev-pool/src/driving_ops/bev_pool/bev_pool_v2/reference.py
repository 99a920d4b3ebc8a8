"""The definitions of `bev_pool_v2` and `bev_pool_v3`, in plain PyTorch."""

from collections.abc import Sequence

import torch
from torch import Tensor


def bev_pool_v2(
    depth: Tensor,
    feat: Tensor,
    ranks_depth: Tensor,
    ranks_feat: Tensor,
    ranks_bev: Tensor,
    bev_feat_shape: Sequence[int],
    interval_starts: Tensor,
    interval_lengths: Tensor,
) -> Tensor:
    cell_count = torch.Size(bev_feat_shape[:4]).numel()
    members: list[int] = []
    cells: list[int] = []
    for start, length in zip(interval_starts.tolist(), interval_lengths.tolist(), strict=True):
        if length <= 0:
            continue
        cell = int(_take(ranks_bev, torch.tensor([start])))
        if 0 <= cell < cell_count:
            if start + length > len(ranks_bev):
                raise IndexError("an interval runs past the ranks")
            members += range(start, start + length)
            cells += [cell] * length
    ranks = ranks_depth[members], ranks_feat[members], torch.tensor(cells, dtype=torch.int64)
    return bev_pool_v3(depth, feat, *ranks, bev_feat_shape)


def bev_pool_v3(
    depth: Tensor,
    feat: Tensor,
    ranks_depth: Tensor,
    ranks_feat: Tensor,
    ranks_bev: Tensor,
    bev_feat_shape: Sequence[int],
) -> Tensor:
    B, D, H, W, C = bev_feat_shape
    kept = (ranks_bev >= 0) & (ranks_bev < B * D * H * W)
    weights = _take(depth.flatten(), ranks_depth[kept])
    terms = weights[:, None] * _take(feat.flatten(0, 3), ranks_feat[kept])
    bev = terms.new_zeros(B * D * H * W, C).index_add(0, ranks_bev[kept].long(), terms)
    return bev.view(B, D, H, W, C).movedim(-1, 1)


def _take(values: Tensor, index: Tensor) -> Tensor:
    if ((index < 0) | (index >= len(values))).any():
        raise IndexError("an index points outside what it reads")
    return values[index.long()]
