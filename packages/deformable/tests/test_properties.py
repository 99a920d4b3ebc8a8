"""Any sizes, levels and windows give the reference's results and gradients."""

import math
from functools import partial

import pytest
import torch
from op_inputs import (
    assert_as_reference,
    convolve,
    for_aggregation,
    for_attention,
    for_convolution,
)

from driving_ops.deformable import deformable_aggregation, multi_scale_deformable_attn

pytest.importorskip("hypothesis")
from hypothesis import given
from hypothesis import strategies as st

few, seeds = st.integers(1, 3), st.integers(0, 1000)
# Below a vector, and across the ends of the kernels' runs of channels.
depths = st.sampled_from([1, 32, 41])
levels = st.lists(st.tuples(st.integers(0, 5), st.integers(1, 5)), min_size=1, max_size=3)


def make_awkward(places, step):
    """Loses some places, and puts some on multiples of `step`, where edges and centres are."""
    values, kinds = places.detach(), torch.randint(12, places.shape)
    values.copy_(torch.where(kinds < 4, (values / step).round() * step, values))
    values[kinds == 4] = math.nan if torch.rand(()) < 0.5 else -math.inf


def with_awkward_points(inputs):
    """Each level also moves to anywhere that it fits."""
    maps, shapes, starts, locations, _ = inputs
    room = maps.shape[1] - shapes.prod(-1)
    starts.copy_(torch.randint(1000, room.shape) % (room + 1))
    make_awkward(locations, 1 / 8)
    return inputs


@given(
    seeds,
    st.fixed_dictionaries(dict.fromkeys(["batch", "queries", "heads", "points"], few)),
    depths,
    levels,
)
def test_attention(backend, seed, counts, depth, sizes):
    torch.manual_seed(seed)
    inputs = with_awkward_points(for_attention(**counts, depth=depth, sizes=sizes))
    assert_as_reference(backend, multi_scale_deformable_attn, inputs)


@given(
    seeds,
    st.fixed_dictionaries(dict.fromkeys(["batch", "anchors", "points", "cameras", "groups"], few)),
    depths,
    levels,
)
def test_aggregation(backend, seed, counts, depth, sizes):
    torch.manual_seed(seed)
    inputs = with_awkward_points(for_aggregation(**counts, depth=depth, sizes=sizes))
    assert_as_reference(backend, deformable_aggregation, inputs)


@st.composite
def layers(draw):
    """`for_convolution`'s sizes, and its window."""

    def pair(least, most):
        return draw(st.tuples(*[st.integers(least, most)] * 2))

    groups, offset_groups = pair(1, 3)
    sizes = {
        "batch": draw(few),
        "channels": (groups * offset_groups * draw(few), groups * draw(few)),
        "size": pair(5, 7),
        "kernel": pair(1, 3),
        "groups": groups,
        "offset_groups": offset_groups,
    }
    return sizes, {"stride": pair(1, 3), "padding": pair(0, 2), "dilation": pair(1, 2)}


@pytest.mark.full_size
@given(seeds, layers(), st.sampled_from([3, 4, 5]))
def test_convolution(backend, seed, layer, tensors):
    torch.manual_seed(seed)
    sizes, window = layer
    inputs = for_convolution(**sizes, **window)[:tensors]
    make_awkward(inputs[1], 1)
    assert_as_reference(backend, partial(convolve, **window), inputs)
