"""The stand-in for torch_scatter, against what its CPU kernel would give."""

import math
from functools import partial

import numpy as np
import pytest
import scatter_definitions as theirs
import torch
import torch_scatter
from inputs import features, given, indices

REDUCTIONS = ["sum", "mean", "max", "min"]
# The shapes of src and index, and dim. Only the axis of seven is emptied.
LAYOUTS = [
    ((7,), (7,), -1),
    ((7, 3), (7,), 0),
    ((7, 3), (7, 1), 0),
    ((7, 3), (7, 3), -2),
    ((2, 7, 3), (7,), 1),
    ((2, 7, 3), (2, 7), 1),
    ((2, 3, 7, 2), (2, 1, 7, 2), 2),
    ((7, 3), (3,), -1),
]


@pytest.fixture(params=REDUCTIONS)
def pair(request):
    """A call and its definition."""
    call = getattr(torch_scatter, f"scatter_{request.param}")
    return call, partial(theirs.scatter, request.param)


def tied(*shape):
    return torch.randint(-3, 3, shape).float().requires_grad_()


@pytest.mark.parametrize(("shape", "index_shape", "dim"), LAYOUTS)
def test_each_layout(agree, some, pair, shape, index_shape, dim):
    shape, index_shape = ([some(n) if n == 7 else n for n in s] for s in (shape, index_shape))
    index = indices(3, *index_shape).long() * 2  # odd groups stay empty
    agree(*(given(call, dim) for call in pair), tied(*shape), index)


@pytest.mark.parametrize("size", [6, np.int64(6), torch.tensor(6)], ids=type)
def test_dim_size_adds_empty_groups(agree, some, pair, size):
    call, definition = pair
    inputs = features(some(9), 2), indices(4, some(9))
    agree(given(call, dim=0, dim_size=size), given(definition, 0, dim_size=6), *inputs)


def test_out_takes_part_and_is_the_result(agree, pair):
    call, definition = pair

    def in_place(src, index, start):
        out = start.T.clone(memory_format=torch.contiguous_format).T
        result = call(src, index, dim=0, out=out, dim_size=1)  # out's size counts
        assert (result[0] if isinstance(result, tuple) else result) is out
        return result

    inputs = tied(9, 3), indices(4, 9), tied(5, 3)
    agree(in_place, lambda src, index, start: definition(src, index, 0, start), *inputs)


@pytest.mark.parametrize(
    "dtype", [torch.int8, torch.int32, torch.int64, torch.half, torch.bfloat16]
)
def test_other_dtypes(agree, pair, dtype):
    src = torch.randint(-9, 9, (3, 12)).to(dtype).T
    agree(*(given(call, 0) for call in pair), src, indices(4, 12))


@pytest.mark.parametrize("reduce", ["max", "min"])
@pytest.mark.parametrize(
    "src",
    [
        torch.tensor([math.nan, 1, math.nan, -math.inf, math.inf, -math.inf]),
        torch.tensor([-128, 127, -128, 127, 5, -128], dtype=torch.int8),
        2**60 + torch.tensor([1, 2, 0, 0, 4, 3]),
    ],
    ids=["not finite", "limits", "beyond float64"],
)
def test_extreme_values(agree, reduce, src):
    call, index = getattr(torch_scatter, f"scatter_{reduce}"), torch.tensor([0, 0, 1, 2, 3, 3])
    agree(call, partial(theirs.scatter, reduce), src, index)


def test_a_maximum_can_be_negative_and_an_empty_group_points_past_the_end(backend):
    inputs = backend.put(torch.tensor([-3.0, -1, -2, -2]), torch.tensor([0, 0, 2, 2]))
    values, positions = torch_scatter.scatter_max(*inputs)
    assert (values.tolist(), positions.tolist()) == ([-1, 0, -2], [1, 4, 2])


def test_a_half_mean_outlasts_its_sum_and_its_count(backend):
    inputs = backend.put(torch.full((3000,), 100.0).half(), torch.zeros(3000).long())
    assert torch_scatter.scatter_mean(*inputs).tolist() == [100]


@pytest.mark.parametrize("reduce", [*REDUCTIONS, "add"])
def test_scatter_gives_the_values_alone(agree, reduce):
    def definition(src, index):
        result = theirs.scatter(reduce.replace("add", "sum"), src, index)
        return result[0] if reduce in ("max", "min") else result

    agree(given(torch_scatter.scatter, reduce=reduce), definition, features(2, 9), indices(4, 9))


def test_src_may_be_edited_before_backward(backend, pair):
    src, index = backend.put(features(9, 2), indices(1, 9))
    edited = src + 1
    result = pair[0](edited, index, 0)
    edited.zero_()
    result[0].sum().backward()
    assert float(src.grad.sum()) == pytest.approx(18 if "sum" in pair[1].args else 2)


def test_threads_do_not_change_a_sum():
    src, index = torch.randn(20_000, 8), indices(3, 20_000)
    sums = []
    for threads in (1, 2):
        torch.set_num_threads(threads)
        sums.append(torch_scatter.scatter_add(src, index, 0))
    assert torch.equal(*sums)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"index": [0, 1, 2]}, TypeError, "index must be a tensor, got list"),
        ({"index": torch.ones(3)}, TypeError, "index must be int32 or int64, got torch.float32"),
        ({"index": torch.arange(3, device="meta")}, ValueError, "index must be on cpu"),
        ({"index": torch.arange(4)}, ValueError, r"index must broadcast .* got shape \[4\]"),
        ({"index": indices(1, 3, 2, 1)}, ValueError, "index must broadcast"),
        ({"index": torch.tensor([0, -1, 2])}, IndexError, "index must not be negative, got -1"),
        ({"dim_size": 2}, IndexError, "index must be below 2, got 2"),
        ({"dim_size": -1}, ValueError, "dim_size must not be negative, got -1"),
        ({"dim": 2}, IndexError, "dim must be an axis of src .* got 2"),
        ({"out": torch.ones(2, 2)}, IndexError, "index must be below 2, got 2"),
        ({"out": torch.ones(3, 1)}, ValueError, r"out must have src's shape .* got \[3, 1\]"),
        ({"out": torch.ones(3, 2).half()}, TypeError, "out must have src's dtype"),
        ({"reduce": "median"}, ValueError, "reduce must be .* got 'median'"),
        ({"reduce": "mul"}, NotImplementedError, "needs a build of torch-scatter"),
    ],
)
def test_bad_input(changes, error, message):
    arguments = {"src": torch.ones(3, 2), "index": torch.arange(3), "dim": 0}
    with pytest.raises(error, match=message):
        torch_scatter.scatter(**arguments | changes)


def test_booleans_are_refused():
    with pytest.raises(
        TypeError, match=r"src must have an integer or float dtype, got torch\.bool"
    ):
        torch_scatter.scatter_mean(torch.tensor([True, True]), torch.tensor([0, 0]))
