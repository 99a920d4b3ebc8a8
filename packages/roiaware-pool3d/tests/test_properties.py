"""Hostile shapes and values give the references' results."""

import math

import pytest
import torch
from comparisons import check_membership, check_pooling
from scenes import random_boxes, random_points, scene

pytest.importorskip("hypothesis")

from hypothesis import given
from hypothesis import strategies as st

HOSTILE = [math.nan, math.inf, -math.inf, 0.0, -1.0, 1e-42, 1e-20, 1e30, -1e30, 3e38]


def spoil(tensor, values):
    """Overwrites random elements of `tensor` with `values`."""
    for value in values if tensor.numel() else []:
        tensor.detach().view(-1)[torch.randint(tensor.numel(), ())] = value
    return tensor


@given(
    seed=st.integers(0, 2**31),
    sizes=st.tuples(st.integers(0, 4), st.integers(0, 70), st.integers(0, 12)),
    out_size=st.tuples(*[st.integers(1, 4)] * 3),
    limit=st.integers(2, 6),
    mode=st.sampled_from(["max", "avg"]),
    z_origin=st.sampled_from(["bottom", "center"]),
    spoilers=st.tuples(*[st.lists(st.sampled_from(HOSTILE), max_size=3)] * 2),
    odd_features=st.lists(st.sampled_from([math.nan, math.inf, -math.inf]), max_size=4),
)
def test_pooling(backend, seed, sizes, out_size, limit, mode, z_origin, spoilers, odd_features):
    torch.manual_seed(seed)
    rois, pts, features = scene(*sizes, out_size)
    rois, pts = spoil(rois, spoilers[0]), spoil(pts, spoilers[1])
    features = spoil(features.detach().round(), odd_features)  # rounding makes ties
    check_pooling(backend, rois, pts, features, out_size, limit, mode, z_origin=z_origin)


@given(
    seed=st.integers(0, 2**31),
    sizes=st.tuples(st.integers(1, 3), st.integers(0, 70), st.integers(0, 6)),
    z_origin=st.sampled_from(["bottom", "center"]),
    spoilers=st.tuples(*[st.lists(st.sampled_from(HOSTILE), max_size=6)] * 2),
)
def test_points_in_boxes(backend, seed, sizes, z_origin, spoilers):
    torch.manual_seed(seed)
    batch, count, box_count = sizes
    points = spoil(random_points(batch * count), spoilers[0]).view(batch, count, 3)
    boxes = spoil(random_boxes(batch * box_count), spoilers[1]).view(batch, box_count, 7)
    check_membership(backend, points, boxes, z_origin)
