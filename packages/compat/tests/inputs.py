"""Small random inputs, crowded enough that a wrong yaw, z origin or axis changes the result."""

import torch

SIZE, BOUNDS = [0.5, 1.0, 2.0], [-2, -3, -2, 2, 2, 2]
SHORT_SIZE = [0.5, 1.0, 3.0]  # leaves the top quarter of BOUNDS uncovered


def given(function, *last, **keywords):
    """`partial`, for the last arguments."""
    return lambda *first: function(*first, *last, **keywords)


def cloud(*shape, columns=3):
    return torch.rand(*shape, columns) * 6 - 3


def features(*shape):
    return torch.randn(shape, requires_grad=True)


def indices(bound, *shape):
    return torch.randint(bound, shape, dtype=torch.int32)


def counts(*values):
    return torch.tensor(values, dtype=torch.int32)


def boxes(*shape):
    low = torch.tensor([-2, -2, -1, 3, 1, 1, -3])
    return low + torch.rand(*shape, 7) * (torch.tensor([2, 2, 1, 5, 2, 3, 3]) - low)


def bev_boxes(*shape):
    return boxes(*shape)[..., [0, 1, 3, 4, 6]]


def corner_boxes(*shape):
    """(x1, y1, x2, y2, angle)"""
    low, size, angle = bev_boxes(*shape).split(2, -1)
    return torch.cat([low, low + size, angle], -1)


def near_faces():
    """A batch of one: points 0, 5e-6, 5e-3 and 2e-2 past the side of a box, and that box."""
    points = torch.tensor([[2 + past, 0, 0.5] for past in (0, 5e-6, 5e-3, 2e-2)])
    return points[None], torch.tensor([[[0.0, 0, 0, 4, 2, 2, 0]]])


def bev_cells(count, B, D, H, W):
    return torch.stack([indices(bound, count) for bound in (H, W, D, B)], 1)


def runs(sorted_keys):
    """The lengths and starts of the runs of equal keys."""
    lengths = sorted_keys.unique_consecutive(return_counts=True)[1]
    return lengths.int(), (lengths.cumsum(0) - lengths).int()
