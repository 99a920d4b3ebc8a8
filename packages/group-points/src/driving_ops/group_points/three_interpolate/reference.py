"""`three_interpolate`, defined in plain PyTorch."""

import torch
from torch import Tensor

from ..group_points.reference import group_points


def three_interpolate(features: Tensor, indices: Tensor, weight: Tensor) -> Tensor:
    """An index outside `[0, M)` gives NaN and sends no gradient, as it does on an accelerator."""
    inside = (indices >= 0) & (indices < features.shape[2])
    terms = group_points(features, indices).double() * torch.where(inside, weight, 0)[:, None]
    return terms.sum(3).to(features.dtype)
