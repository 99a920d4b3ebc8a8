"""DrivingSDK's scatters and graph ops, against what its kernels would give."""

import math
from itertools import pairwise

import mx_driving
import numpy as np
import pytest
import scatter_definitions as theirs
import torch
from inputs import cloud, counts, features, given, indices


@pytest.mark.parametrize("index_shape", [(), (1, 1)])
def test_scatter_max(agree, some, index_shape):
    def definition(updates, index):
        values, rows = theirs.scatter("max", updates, index, 0)
        return values, rows.int()

    index = indices(3, some(9), *index_shape) * 2
    agree(mx_driving.scatter_max, definition, features(some(9), 2, 3), index)


def test_scatter_max_lets_a_row_that_equals_out_win(backend):
    updates, out = torch.tensor([1.0, 2, 3], requires_grad=True), [0, 2, 4, -5, -math.inf]
    updates, index, out = backend.put(updates, counts(0, 1, 2), torch.tensor(out))
    values, rows = mx_driving.scatter_max(updates, index, out)
    values.sum().backward()
    assert values is out
    assert (out.tolist(), rows.tolist()) == ([1, 2, 4, -5, 0], [0, 1, 3, 3, 3])
    assert updates.grad.tolist() == [1, 1, 0]


def test_point_transformer_can_make_scatter_max_cast_to_float32(monkeypatch):
    function = mx_driving.ops.scatter_max.ScatterMaxFunction
    casting = torch.amp.custom_fwd(function.forward, device_type="cpu", cast_inputs=torch.float32)
    monkeypatch.setattr(function, "forward", casting)
    with torch.autocast("cpu"):
        values, _ = mx_driving.scatter_max(torch.tensor([[1.0], [2]]).bfloat16(), counts(0, 0))
    torch.testing.assert_close(values, torch.tensor([[2.0]]))


@pytest.mark.parametrize(("name", "reduce"), [("scatter_add", "sum"), ("scatter_mean", "mean")])
@pytest.mark.parametrize(("index_axes", "dim"), [(1, 0), (1, -1), (2, 0), (2, -1), (3, 2)])
def test_sums_count_dim_among_the_axes_of_the_index(agree, some, name, reduce, index_axes, dim):
    call, axis, src = getattr(mx_driving, name), dim % index_axes, features(some(5), 4, 3)
    index = indices(3, *src.shape[:index_axes])
    sized = given(call, None, dim, torch.tensor(4))
    agree(sized, lambda *pair: theirs.scatter(reduce, *pair, axis, dim_size=4), src, index)
    agree(
        lambda src, index, out: call(src, index, out.clone(), dim),
        lambda src, index, out: theirs.scatter(reduce, src, index, axis, out),
        *(src, index, torch.randn(src.shape)),
    )


def test_scatter_add_takes_a_float32_out_for_half_rows(backend):
    src, index, out = backend.put(torch.ones(2).half(), counts(1, 1), torch.ones(2))
    assert mx_driving.scatter_add(src, index, out).dtype == torch.half
    assert out.tolist() == [1, 3]


def softmax_by_node(src, index):
    result = src.float().clone()
    for node in index.unique():
        result[index == node] = src[index == node].float().softmax(0)
    return result.to(src.dtype)


@pytest.mark.parametrize("index_dtype", [torch.int32, torch.int64, torch.float32])
@pytest.mark.parametrize("offset", [0, -500, 500])
def test_graph_softmax(agree, some, index_dtype, offset):
    src = (torch.randn(3, some(20)).T + offset).requires_grad_()
    index = (indices(4, some(20)) * 2**28).to(index_dtype)
    agree(mx_driving.graph_softmax, softmax_by_node, src, index)


def test_graph_softmax_of_half_rows(agree):
    src = torch.randn(20, 8).half().requires_grad_()
    agree(mx_driving.graph_softmax, softmax_by_node, src, indices(4, 20), atol=1e-3)


def edges(x, y, ptr_x, ptr_y, r, limit):
    found = []
    for points, centres in zip(pairwise(ptr_x.tolist()), pairwise(ptr_y.tolist()), strict=True):
        for centre in range(*centres):
            squared = (x[slice(*points)].float() - y[centre]).square().sum(1)
            near = (squared < r * r).nonzero()[:limit, 0] + points[0]
            found += [[centre, point] for point in near.tolist()]
    return torch.tensor(found, dtype=torch.int32).view(-1, 2).T


@pytest.mark.parametrize(("axes", "dtype"), [(1, torch.half), (2, torch.float), (8, torch.float)])
@pytest.mark.parametrize(("r", "limit"), [(0, 3), (1.5, np.int64(3)), (6, 2**31), (math.inf, 0)])
def test_radius(agree, some, axes, dtype, r, limit):
    x, y = cloud(some(30), columns=axes).to(dtype), cloud(12, columns=axes).to(dtype)
    starts = some(counts(0, 5, 5, 8, 30, 30)), counts(0, 4, 6, 6, 10, 12).long()
    agree(mx_driving.radius, edges, x, y, *starts, r, limit)


def test_radius_over_more_pairs_than_it_tests_at_once(agree):
    x, y = cloud(30_000, columns=2), cloud(600, columns=2)
    agree(mx_driving.radius, edges, x, y, counts(0, 50, 30_000), counts(0, 590, 600), 1, 4)


def test_radius_leaves_out_its_border_and_points_that_are_not_finite(backend):
    x = torch.tensor([[3, 4], [3, 3.9999], [math.nan, 0], [math.inf, 0], [0, 0]])
    tensors = backend.put(x, torch.zeros(1, 2), counts(0, 5), counts(0, 1))
    assert mx_driving.radius(*tensors, 5, 9).tolist() == [[0, 0], [1, 4]]
    assert mx_driving.radius(*tensors, 0, 9).tolist() == [[], []]


ROWS, ALL = torch.ones(3, 2), counts(0, 3)


@pytest.mark.parametrize(
    ("name", "arguments", "error", "message"),
    [
        ("scatter_max", (counts(0, 1, 3), ROWS), IndexError, "index must be below 3, got 3"),
        ("scatter_add", (counts(0, 1), None, 1), IndexError, "dim must be an axis of index"),
        ("graph_softmax", (counts(0, 1),), ValueError, r"index \[E\], got \[3, 2\] and \[2\]"),
        ("graph_softmax", (counts(0, -1, 1),), IndexError, "index must not be negative, got -1"),
        ("radius", (ROWS.T, ALL, ALL, 1, 1), ValueError, r"x must be \[N, D\] and y \[M, D\]"),
        ("radius", (ROWS, counts(0, 4), ALL, 1, 1), ValueError, "ptr_x must rise from 0 to the 3"),
        ("radius", (ROWS, ALL, counts(0, 2, 1, 3), 1, 1), ValueError, "ptr_y must rise"),
        ("radius", (ROWS, ALL, counts(0, 1, 3), 1, 1), ValueError, "ptr_y must have the 2 entries"),
        ("radius", (ROWS, ALL, ALL, math.nan, 1), ValueError, "r must be at least 0, got nan"),
        ("radius", (ROWS, ALL, ALL, 1, -1), ValueError, "max_num_neighbors must be at least 0"),
    ],
)
def test_bad_input(name, arguments, error, message):
    with pytest.raises(error, match=message):
        getattr(mx_driving, name)(ROWS, *arguments)


def test_scatter_max_takes_a_float32_out_beside_half_updates():
    updates, out = torch.tensor([[1.0], [3], [2]]).bfloat16(), torch.tensor([[0.0], [5]])
    values, rows = mx_driving.scatter_max(updates, torch.tensor([0, 0, 1]), out)
    assert (values.tolist(), rows.tolist()) == ([[3], [5]], [[1], [3]])
