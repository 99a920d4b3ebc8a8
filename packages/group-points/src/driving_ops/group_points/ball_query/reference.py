"""`ball_query`, defined in plain PyTorch on all pairs."""

import torch
from torch import Tensor

from ..knn.reference import lowest, squared_distances


def ball_query(
    min_radius: float, max_radius: float, sample_num: int, xyz: Tensor, center_xyz: Tensor
) -> Tensor:
    d2 = squared_distances(xyz, center_xyz)
    inner, outer = d2.new_tensor([min_radius, max_radius]).square()
    inside = (d2 == 0) | ((inner <= d2) & (d2 < outer))
    order, found = lowest(torch.where(inside, 0, torch.inf), sample_num)
    return torch.where(found, order, torch.where(found, order, 0)[..., :1])
