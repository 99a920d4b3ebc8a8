"""What the maps' kernels run for each site on a simulated NPU. Sorts and torch calls are extra."""

import pytest
import torch

from driving_ops.sparse_conv import conv_map, submanifold_map

SITES, GRID = 3072, (41, 1600, 1408)


def ground():
    """A third of the cells of a slope, in no order."""
    y, x = torch.unravel_index(torch.randperm(96 * 96)[:SITES], (96, 96))
    return torch.stack([y * 0, (x + y) // 32, y, x], 1).int()


def one_site_repeated():
    return torch.ones(SITES, 4, dtype=torch.int32)


# Limits are (vector, scalars, waits). Repeats must not make a merge compare all with all.
@pytest.mark.parametrize("sites", [ground, one_site_repeated])
@pytest.mark.parametrize(
    ("build", "limits"),
    [
        (lambda coors: submanifold_map(coors, GRID, 3).coors, (49, 20.5, 3.9)),
        (lambda coors: conv_map(coors, GRID, 3, 2, 1).coors, (143, 86, 8.7)),
    ],
    ids=["submanifold_map", "conv_map"],
)
def test_maps(instructions, sites, build, limits):
    instructions(build, sites()).forward.assert_within(SITES, *limits)
