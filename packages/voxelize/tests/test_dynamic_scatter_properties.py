"""Hostile cells and values give the reference's result."""

import math

import pytest
import torch
from test_dynamic_scatter import LARGEST, check_against_reference

pytest.importorskip("hypothesis")

from hypothesis import given
from hypothesis import strategies as st


@given(
    data=st.data(), columns=st.integers(3, 4), reduce_type=st.sampled_from(["max", "mean", "sum"])
)
def test_hostile_values(backend, data, columns, reduce_type):
    entry = st.sampled_from([0, 0, 0, 1, 1, 2**24 + 1, LARGEST, -1, -(2**32), -(2**63)])
    value = st.sampled_from([0.0, 1.0, -2.5, math.nan, math.inf, -math.inf])
    rows = data.draw(st.lists(st.tuples(*[entry] * columns), max_size=12)) * 3
    values = data.draw(st.lists(value, min_size=len(rows), max_size=len(rows)))
    coors = torch.tensor(rows, dtype=torch.int64).view(-1, columns)
    check_against_reference(backend, torch.tensor(values)[:, None], coors, reduce_type)
