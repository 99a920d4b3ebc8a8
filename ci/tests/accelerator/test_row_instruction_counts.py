"""What the shared row and segment kernels run on an NPU, for each row that they read.

Accesses to single elements read a gathered row's index. Where short segments advance together,
that index is itself gathered, also for the lanes whose segments have ended.
"""

from functools import partial

import pytest
import torch
from runtime.accelerator.rows import gather_rows, to_channels_last
from runtime.accelerator.segments import segment_max, segment_sum
from runtime.accelerator.sorting import group_by_key

pytestmark = pytest.mark.accelerator_only

ITEMS = 8192


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def segments(length):
    """The index and offsets of segments whose lengths vary around `length`."""
    return group_by_key(torch.randint(ITEMS // length, (ITEMS,)), ITEMS // length)


REDUCTIONS = {"sum": segment_sum, "mean": partial(segment_sum, mean=True), "max": segment_max}


@pytest.mark.parametrize(
    ("reduction", "channels", "short_vector", "short_waits", "long_vector"),
    [
        ("mean", 4, 1.5, 0.074, 2.3),
        ("sum", 64, 1.4, 0.07, 2.4),
        ("sum", 80, 2.7, 0.125, 2.6),
        slow("mean", 128, 2.8, 0.13, 2.6),
        ("max", 4, 2.4, 0.077, 4.6),
        ("max", 64, 4.1, 0.13, 4.7),
        ("max", 80, 7.4, 0.24, 5.2),
        slow("max", 128, 7.4, 0.24, 5.2),
    ],
)
def test_reductions(instructions, reduction, channels, short_vector, short_waits, long_vector):
    reduce = partial(REDUCTIONS[reduction], torch.randn(ITEMS, channels))
    short, long = (instructions(reduce, *segments(length)).forward for length in (3, 40))
    short.assert_within(ITEMS, vector=short_vector, scalars=13, waits=short_waits)
    long.assert_within(ITEMS, vector=long_vector, scalars=2.6, waits=0.27)


@pytest.mark.parametrize(
    ("gradient_of", "channels", "vector", "scalars", "waits"),
    [
        ("sum", 4, 0.35, 1.2, 0.06),
        ("mean", 4, 0.44, 8.1, 0.06),
        ("sum", 80, 0.76, 1.3, 0.11),
        ("max", 64, 1.45, 2.6, 0.22),
    ],
)
def test_gathers(instructions, gradient_of, channels, vector, scalars, waits):
    rows, index = torch.randn(999, channels), torch.randint(999, (ITEMS,)).int()
    options = {
        "sum": {},
        "mean": {"mean_of": torch.arange(1000).int()},
        "max": {"winners": torch.randint(ITEMS, rows.shape).int()},
    }
    counts = instructions(partial(gather_rows, fill=0.0, **options[gradient_of]), rows, index)
    counts.forward.assert_within(ITEMS, vector=vector, scalars=scalars, waits=waits)


@pytest.mark.parametrize(("channels", "vector", "waits"), [(3, 0.009, 0.009), (80, 0.18, 0.042)])
def test_transposes(instructions, channels, vector, waits):
    counts = instructions(to_channels_last, torch.randn(1, channels, ITEMS))
    counts.forward.assert_within(ITEMS, vector=vector, scalars=0, waits=waits)
