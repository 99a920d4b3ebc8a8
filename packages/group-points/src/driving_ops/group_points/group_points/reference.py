"""Grouping, defined in plain PyTorch."""

import torch
from torch import Tensor


def group_points(features: Tensor, indices: Tensor) -> Tensor:
    """For indices of any rank. One outside `[0, N)` reads NaN, as it does on an accelerator."""
    batches, _, points = features.shape
    padded = torch.nn.functional.pad(features, (0, 1), value=torch.nan)
    indices = torch.where((indices >= 0) & (indices < points), indices, points).long()
    batch = torch.arange(batches, device=features.device).view(-1, *[1] * (indices.ndim - 1))
    return padded[batch, :, indices].movedim(-1, 1).contiguous()


def stacked_group_points(
    features: Tensor, indices: Tensor, features_batch_cnt: Tensor, indices_batch_cnt: Tensor
) -> Tensor:
    sizes = features_batch_cnt.long()
    cloud = torch.repeat_interleave(indices_batch_cnt.long())[:, None]
    inside = (indices >= 0) & (indices < sizes[cloud])
    rows = torch.where(inside, (sizes.cumsum(0) - sizes)[cloud] + indices, len(features))
    with_zero_row = torch.cat([features, features.new_zeros(1, features.shape[1])])
    return with_zero_row[rows].transpose(1, 2).contiguous()
