"""Random boxes, and pairs of them."""

import torch

FLAT = [0, 1, 3, 4, 6]


def random_boxes(count, spread=2.0):
    """Boxes of a few metres at any yaw, with centres within `spread` of the origin."""
    low = torch.tensor([-spread, -spread, -1, 2, 1, 1, -7])
    high = torch.tensor([spread, spread, 0, 4, 3, 2.5, 7])
    return low + torch.rand(count, 7) * (high - low)


def crossing_pairs(count):
    """Pairs whose edges meet at wide angles, where float32 pins the gradient down."""
    a, b = random_boxes(count, 1.2), random_boxes(count, 1.2)
    b[:, 6] = a[:, 6] + 0.5 + 0.5 * torch.rand(count) + torch.randint(4, (count,)) * torch.pi / 2
    return a, b
