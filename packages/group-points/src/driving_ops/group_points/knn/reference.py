"""`knn` and `three_nn`, defined in plain PyTorch on all pairs."""

import torch
from torch import Tensor


def squared_distances(xyz: Tensor, center_xyz: Tensor) -> Tensor:
    """`[B, M, N]`, rounded to float32 after every operation, of which subtraction is the first."""
    offsets = xyz.detach().double()[:, None] - center_xyz.detach().double()[:, :, None]
    x, y, z = offsets.float().unbind(3)
    return x * x + y * y + z * z


def lowest(keys: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The stable order of each row's `count` lowest keys, and which of them are finite."""
    keys, order = torch.nn.functional.pad(keys, (0, count), value=torch.inf).sort(stable=True)
    return order[..., :count].int(), keys[..., :count].isfinite()


def knn(k: int, xyz: Tensor, center_xyz: Tensor) -> Tensor:
    order, found = lowest(squared_distances(xyz, center_xyz), k)
    return torch.where(found, order, 0).transpose(1, 2).contiguous()


def three_nn(target: Tensor, source: Tensor) -> tuple[Tensor, Tensor]:
    d2 = torch.nn.functional.pad(squared_distances(source, target), (0, 3), value=torch.inf)
    order, found = lowest(d2, 3)
    # Through float64, since torch's own float32 root is not always correctly rounded.
    distances = d2.gather(2, order.long()).double().sqrt().float()
    return torch.where(found, distances, torch.inf), torch.where(found, order, 0)
