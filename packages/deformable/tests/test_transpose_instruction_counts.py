"""The NPU's kernels for the maps' gradient work on single elements only to gather.

Each limit is (vector instructions, accesses to single elements, waits) for a weight, a little over
what both compilers give. Gathering an element takes three such accesses, and a row one.
"""

import pytest
from transposes import for_aggregation, for_attention


@pytest.mark.parametrize(
    ("size", "queries", "limits"),
    [((24, 40), 400, (6.3, 78, 0.18)), ((6, 10), 1000, (3.6, 15.5, 0.33))],
    ids=["3 points a square", "130 points a square"],
)
def test_attention(instructions, size, queries, limits):
    case = for_attention([size], queries=queries, points=8, depth=32)
    case.locations.uniform_()
    instructions(case.alone).forward.assert_within(case.weights.numel(), *limits)


def test_aggregation(instructions):
    sizes = (16, 44), (8, 22)
    case = for_aggregation(sizes, queries=60, points=13, cameras=3, groups=4, depth=32)
    instructions(case.alone).forward.assert_within(case.weights.numel(), 5.2, 57, 0.13)
