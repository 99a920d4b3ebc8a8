"""Clouds that stress exactness and pruning, by name."""

import torch


def uniform(points):
    return torch.rand(2, points, 3)


def lattice(points):
    """Many exact ties and repeats."""
    return torch.randint(5, (2, points, 3)) / 4


def coincident(points):
    return torch.full((2, points, 3), 0.5)


def line(points):
    return uniform(points) * torch.tensor([1.0, 0.0, 0.0])


def corridor(points):
    return uniform(points) * torch.tensor([[[0.1, 9.0, 0.2]], [[0.3, 0.01, 2.0]]])


def far_from_origin(points):
    """Rounding is as coarse as the spacing."""
    return uniform(points) + 1e6


def nested_clusters(points):
    """Every scale down to squared distances that underflow."""
    return uniform(points) * 0.01 ** torch.randint(14, (2, points, 1))


def _spoiled(points, values):
    xyz = uniform(points)
    spoil = torch.rand(xyz.shape) < 0.1
    return torch.where(spoil, torch.tensor(values)[torch.randint(len(values), xyz.shape)], xyz)


def overflowing(points):
    return _spoiled(points, [1e30, -1e30, 3.4e38, -3.4e38])


def non_finite(points):
    xyz = _spoiled(points, [torch.nan, torch.inf, -torch.inf])
    xyz[1, 0, 2] = torch.nan
    return xyz


def outliers(points):
    """Nine far points, each a thousand times as far as the one before."""
    xyz = uniform(points)
    far = torch.logspace(3, 27, 9)[:points]
    xyz[:, torch.randperm(points)[:9], 0] = far
    return xyz


def corrupt_rows(points):
    """A third of the rows are random bits."""
    noise = torch.randint(-(2**31), 2**31, (2, points, 3)).int().view(torch.float32)
    return torch.where(torch.rand(2, points, 1) < 1 / 3, noise, uniform(points))


def padded(points):
    """Filled up to a common size with one point."""
    xyz = uniform(points)
    xyz[0, points // 4 :], xyz[1, points // 2 :] = 0, 0.5
    return xyz


KINDS = [
    *(uniform, lattice, coincident, line, corridor),
    *(far_from_origin, nested_clusters, overflowing, non_finite),
    *(outliers, corrupt_rows, padded),
]


def on_x_axis(*xs):
    return torch.nn.functional.pad(torch.tensor(xs, dtype=torch.float32)[None, :, None], (0, 2))
