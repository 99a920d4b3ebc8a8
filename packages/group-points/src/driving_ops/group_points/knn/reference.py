"""`knn`, defined in plain PyTorch on all pairs."""

import torch
from torch import Tensor


def squared_distances(xyz: Tensor, center_xyz: Tensor) -> Tensor:
    """`[B, M, N]`, rounded to float32 after every operation."""
    x, y, z = (xyz.detach().float()[:, None] - center_xyz.detach().float()[:, :, None]).unbind(3)
    return x * x + y * y + z * z


def lowest(keys: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The stable order of each row's `count` lowest keys, and which of them are finite."""
    keys, order = torch.nn.functional.pad(keys, (0, count), value=torch.inf).sort(stable=True)
    return order[..., :count].int(), keys[..., :count].isfinite()


def knn(k: int, xyz: Tensor, center_xyz: Tensor) -> Tensor:
    order, found = lowest(squared_distances(xyz, center_xyz), k)
    return torch.where(found, order, 0).transpose(1, 2).contiguous()
