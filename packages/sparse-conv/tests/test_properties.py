"""Any window on any small grid gives the dense convolution."""

import pytest
import torch
from scenes import leaves, map_for, random_sites

from driving_ops.sparse_conv import sparse_conv, sparse_max_pool
from driving_ops.sparse_conv.neighbours.reference import Window, output_sites
from driving_ops.sparse_conv.sparse_conv import reference as conv
from driving_ops.sparse_conv.sparse_max_pool import reference as pool
from driving_ops_testing.calls import step, with_features_as
from driving_ops_testing.compare import assert_close, assert_identical

pytest.importorskip("hypothesis")
from hypothesis import given
from hypothesis import strategies as st


@st.composite
def layers(draw):
    """Sites, their grid, a window, and whether it is submanifold."""
    axes = draw(st.sampled_from([2, 3]))

    def sizes(*choices):
        return [draw(st.sampled_from(choices)) for _ in range(axes)]

    torch.manual_seed(draw(st.integers(0, 1000)))
    shape = sizes(5, 6, 7)
    coors = random_sites(draw(st.integers(0, 40)), shape, draw(st.integers(1, 3)))
    kind = draw(st.sampled_from(["submanifold", "strided", "transposed"]))
    if kind == "submanifold":
        return coors, shape, Window.submanifold(sizes(1, 3), sizes(1, 2, 4)), True
    geometry = sizes(1, 2, 3), sizes(1, 2, 3), sizes(0, 1, 2), sizes(1, 2)
    return coors, shape, Window(*geometry, kind == "transposed"), False


@given(layers())
def test_convolution_and_its_inverse(backend, layer):
    coors, shape, sizes, submanifold = layer
    neighbours = map_for(backend.put(coors), shape, sizes, submanifold)
    outputs, grid = (coors, shape) if submanifold else output_sites(coors, shape, sizes)
    assert_identical(neighbours.coors, outputs)
    assert neighbours.shape == tuple(grid)

    def ours(rows, coarse_rows, weight):
        back = neighbours.inverse()
        return sparse_conv(rows, weight, neighbours), sparse_conv(coarse_rows, weight, back)

    def dense(rows, coarse_rows, weight):
        there = conv.sparse_conv(rows, weight, coors, shape, sizes, outputs)
        return there, conv.inverse_conv(coarse_rows, weight, outputs, grid, sizes, coors)

    inputs = leaves((len(coors), 4), (len(outputs), 4), (16, *sizes.kernel_size, 4))
    expected = step(dense, with_features_as(inputs, torch.float64))
    assert_close(step(ours, backend.put(inputs)), expected, terms=432)


@given(layers())
def test_max_pool(backend, layer):
    coors, shape, sizes, submanifold = layer
    neighbours = map_for(backend.put(coors), shape, sizes, submanifold)
    inputs = [torch.randint(-3, 3, (len(coors), 13)).float().requires_grad_()]
    assert_identical(
        step(lambda rows: sparse_max_pool(rows, neighbours), backend.put(inputs)),
        step(lambda rows: pool.sparse_max_pool(rows, coors, sizes, neighbours.coors.cpu()), inputs),
    )
