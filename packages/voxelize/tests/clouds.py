"""Grids and clouds that the tests share."""

import torch

# voxel size, range
UNIT = [1.0, 1.0, 1.0], [0.0, 0.0, 0.0, 4.0, 4.0, 4.0]
SMALL = [0.5, 1.0, 2.0], [-1.0, 0.0, -2.0, 1.5, 3.0, 2.0]  # 5 x 3 x 2 cells
VAST = [1.0, 1.0, 1.0], [0.0, 0.0, 0.0, 2.0**24, 2.0**24, 2.0**14]  # 2^62 cells
# and then max points, max voxels
SECOND = [0.05, 0.05, 0.1], [0, -40, -3, 70.4, 40, 1], 5, 16000
POINT_PILLARS = [0.16, 0.16, 4], [0, -39.68, -3, 69.12, 39.68, 1], 32, 16000
CENTER_POINT = [0.075, 0.075, 0.2], [-54, -54, -5, 54, 54, 3], 10, 120000


def cloud(count, features=4, grid=SMALL):
    """Points clear of cell borders, about one in seven of them outside the grid."""
    size, (low, high) = torch.tensor(grid[0]), torch.tensor(grid[1]).view(2, 3)
    cells = (torch.rand(count, 3) * ((high - low) / size)).floor()
    cells -= (torch.rand(count, 3) < 0.05) * (cells + 1)
    xyz = low + (cells + 0.2 + 0.6 * torch.rand(count, 3)) * size
    return torch.cat([xyz, torch.randn(count, features - 3)], 1)


def model_inputs(scans):
    """Each published model's cloud and settings."""
    return {
        "SECOND": (scans.front, *SECOND),
        "PointPillars": (scans.front, *POINT_PILLARS),
        "CenterPoint": (scans.sweeps(), *CENTER_POINT),
    }
