"""Generated shapes, indices and coordinates give the reference's result or the documented error."""

import pytest
import torch

from driving_ops.group_points import ball_query, furthest_point_sample, group_points, knn
from driving_ops.group_points.ball_query.reference import ball_query as reference_ball_query
from driving_ops.group_points.furthest_point_sample import reference as sampling
from driving_ops.group_points.group_points import reference as grouping
from driving_ops.group_points.knn.reference import knn as reference_knn
from driving_ops_testing.compare import assert_identical

pytest.importorskip("hypothesis")
from hypothesis import given
from hypothesis import strategies as st

counts = st.integers(1, 12)
palettes = st.lists(st.floats(width=32) | st.floats(-2, 2, width=32), min_size=1, max_size=12)


def drawn_from(palette, shape, seed):
    generator = torch.Generator().manual_seed(seed)
    return torch.tensor(palette)[torch.randint(len(palette), shape, generator=generator)]


@st.composite
def clouds(draw):
    """Points and centres with few distinct coordinates, so that distances tie."""
    palette, batches = draw(palettes), draw(st.integers(0, 2))
    return [
        drawn_from(palette, (batches, draw(st.integers(0, most)), 3), draw(st.integers(0, 99)))
        for most in (300, 40)
    ]


@given(clouds(), st.integers(0, 30))
def test_furthest_point_sample(backend, clouds, count):
    expected = sampling.furthest_point_sample(clouds[0], count)
    assert_identical(furthest_point_sample(backend.put(clouds[0]), count), expected)


@given(clouds(), counts, st.sampled_from([0, 0.5, 1]), st.floats(0, 3) | st.floats())
def test_ball_query(backend, clouds, count, inner, outer):
    if not inner < outer:
        with pytest.raises(ValueError, match="radii"):
            ball_query(inner, outer, count, *backend.put(clouds))
        return
    expected = reference_ball_query(inner, outer, count, *clouds)
    assert_identical(ball_query(inner, outer, count, *backend.put(clouds)), expected)


@given(clouds(), counts)
def test_knn(backend, clouds, count):
    assert_identical(knn(count, *backend.put(clouds)), reference_knn(count, *clouds))


@given(
    palettes,
    st.tuples(st.integers(1, 2), counts, st.integers(1, 40)),
    st.tuples(counts, counts),
    st.lists(st.integers(-(2**63), 2**63 - 1) | st.integers(-1, 40), max_size=1),
)
def test_group_points(backend, palette, shape, group, strays):
    features = drawn_from(palette, shape, 0)
    indices = drawn_from([*range(shape[2]), *strays], (shape[0], *group), 1)
    if backend.accelerated or ((indices >= 0) & (indices < shape[2])).all():
        expected = grouping.group_points(features, indices)
        assert_identical(group_points(*backend.put(features, indices)), expected)
    else:
        with pytest.raises(IndexError, match=f"got {strays[0]} "):
            group_points(features, indices)
