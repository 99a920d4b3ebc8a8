"""Max pooling over the sites present."""

import math

import pytest
import torch
from scenes import column, leaves, map_for, random_sites, window

from driving_ops.sparse_conv import conv_map, sparse_max_pool, submanifold_map
from driving_ops.sparse_conv.neighbours.reference import Window, read_at, to_dense
from driving_ops.sparse_conv.sparse_max_pool import reference
from driving_ops_testing.calls import step, with_features_as
from driving_ops_testing.compare import assert_close, assert_identical

SAME = Window.submanifold((3, 3), (1, 1))


def with_ties(rows, channels):
    return torch.randint(-4, 0, (rows, channels)).float().requires_grad_()


@pytest.mark.parametrize(
    ("sizes", "channels"),
    [(window(2, 3, 2, 1), 13), (SAME, 130), (window(2, 2, transposed=True), 16)],
    ids=["strided", "submanifold", "transposed"],
)
def test_as_the_reference(backend, dtype, sizes, channels):
    coors = random_sites(30, (5, 6))
    neighbours = map_for(backend.put(coors), (5, 6), sizes, sizes is SAME)
    inputs = with_features_as([with_ties(30, channels)], dtype)
    assert_close(
        step(lambda rows: sparse_max_pool(rows, neighbours), backend.put(inputs)),
        step(
            lambda rows: reference.sparse_max_pool(rows, coors, sizes, neighbours.coors.cpu()),
            with_features_as(inputs, torch.float64),
        ),
    )


def test_ties_go_where_dense_pooling_sends_them(backend):
    shape = (4, 5, 6)
    coors, features = random_sites(90, shape), with_ties(90, 13)
    neighbours = conv_map(backend.put(coors), shape, 3, 2, 1)

    def dense(rows):
        grid = to_dense(rows + 10, coors, shape) - 10  # an empty cell is below every site
        return read_at(torch.nn.functional.max_pool3d(grid, 3, 2, 1), neighbours.coors.cpu())

    found = step(lambda rows: sparse_max_pool(rows, neighbours), backend.put([features]))
    assert_identical(found, step(dense, [features]))


def test_nan_and_infinities(backend):
    nan, inf = math.nan, math.inf
    rows = [[-inf, 1, nan, inf], [-inf, nan, nan, nan], [-inf, 5, inf, inf]]
    features = backend.put(torch.tensor(rows, requires_grad=True))
    pooled = sparse_max_pool(features, conv_map(backend.put(column(0, 1, 2)), 3, 3))
    assert_identical(pooled, torch.tensor([[-inf, nan, nan, nan]]))
    pooled.backward(backend.put(torch.tensor([[1, 2, inf, 4]])))
    assert features.grad.tolist() == [[1, 0, inf, 0], [0, 2, 0, 4], [0, 0, 0, 0]]


def test_an_output_with_no_site_is_zero(backend):
    back = conv_map(backend.put(column(0, 5)), (6, 3, 3), 3, 2).inverse()
    features = backend.put(torch.tensor([[-2.0]], requires_grad=True))
    pooled = sparse_max_pool(features, back)
    assert pooled.tolist() == [[-2], [0]]
    assert torch.autograd.grad(pooled.sum(), features)[0].tolist() == [[1]]


@pytest.mark.parametrize("shape", [(0, 4), (5, 0)])
def test_empty(backend, shape):
    neighbours = submanifold_map(backend.put(random_sites(shape[0], (4, 4))), 4, 3)
    pooled, (gradient,) = step(lambda f: sparse_max_pool(f, neighbours), backend.put(leaves(shape)))
    assert pooled.shape == gradient.shape == shape
