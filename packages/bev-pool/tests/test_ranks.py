"""bev_pool_v2 and bev_pool_v3."""

import numpy as np
import pytest
import torch
from scenes import (
    GRID,
    any_intervals,
    any_ranks,
    assert_matches,
    cloud,
    ints,
    lifted,
    usual_channels,
    with_gradients,
)

from driving_ops.bev_pool import bev_pool_v2, bev_pool_v3
from driving_ops.bev_pool.bev_pool_v2 import reference
from driving_ops.bev_pool.plan_splat.reference import plan_ranks
from driving_ops_testing import memory
from driving_ops_testing.compare import assert_close, assert_identical


def one_ray(**changes):
    """One pixel whose three depth bins go to three cells."""
    return {
        "depth": torch.tensor([1.0, 2, 3]).view(1, 1, 3, 1, 1).requires_grad_(),
        "feat": torch.tensor([1.0, 10]).view(1, 1, 1, 1, 2).requires_grad_(),
        "ranks_depth": ints(0, 1, 2),
        "ranks_feat": ints(0, 0, 0),
        "ranks_bev": ints(0, 1, 2),
        "bev_feat_shape": (1, 1, 1, 3, 2),
        "interval_starts": ints(0, 1, 2),
        "interval_lengths": ints(1, 1, 1),
    } | changes


def first_channel_and_gradients(backend, arguments, pool=bev_pool_v2):
    arguments = backend.put(arguments)
    bev = pool(**arguments)
    bev.backward(torch.ones_like(bev))
    return bev[0, 0].flatten(), arguments["depth"].grad.flatten(), arguments["feat"].grad.flatten()


def v3_of(interval_starts, interval_lengths, **arguments):
    return bev_pool_v3(**arguments)


@pytest.mark.parametrize(
    ("changes", "cells", "uses"),
    [
        ({}, [1, 2, 3], [1, 1, 1]),
        ({"interval_starts": ints(2, 0, 1)}, [1, 2, 3], [1, 1, 1]),
        ({"ranks_bev": ints(1, 0, 1)}, [2, 4, 0], [1, 1, 1]),
        ({"ranks_depth": ints(2, 2, 0)}, [3, 3, 1], [1, 0, 2]),
        ({"interval_lengths": ints(3, 2, 1)}, [6, 5, 3], [1, 2, 3]),
        ({"interval_starts": ints(1, 1, 1)}, [0, 6, 0], [0, 3, 0]),
        ({"interval_lengths": ints(2, -1, 0)}, [3, 0, 0], [1, 1, 0]),
        (
            {"interval_starts": ints(0, 9, -9), "interval_lengths": ints(1, 0, -2)},
            [1, 0, 0],
            [1, 0, 0],
        ),
        ({"ranks_bev": ints(-1, 3, 2), "ranks_feat": ints(7, -7, 0)}, [0, 0, 3], [0, 0, 1]),
        ({"ranks_bev": ints(2**32, 1, -(2**32), dtype=torch.int64)}, [0, 2, 0], [0, 1, 0]),
    ],
)
def test_what_intervals_mean(backend, changes, cells, uses):
    expected = torch.tensor(cells), 11 * torch.tensor(uses), torch.tensor([sum(cells)] * 2)
    assert_close(first_channel_and_gradients(backend, one_ray(**changes)), expected)


@pytest.mark.parametrize("pool", [bev_pool_v2, v3_of])
@pytest.mark.parametrize("name", ["ranks_depth", "ranks_feat"])
@pytest.mark.parametrize("rank", [-1, 3, 2**32])
def test_a_rank_outside_what_it_reads(backend, pool, name, rank):
    arguments = one_ray(**{name: ints(0, rank, 0, dtype=torch.int64)})
    if not backend.accelerated:
        with pytest.raises(IndexError, match=rf"{name}\[1\] must be in \[0, [13]\), got {rank}"):
            pool(**arguments)
        return
    cells, grad_depth, grad_feat = first_channel_and_gradients(backend, arguments, pool)
    assert cells.isnan().tolist() == [False, True, False]
    assert_close((grad_depth.sum(), grad_feat[0]), (22.0, cells.nansum()))


@pytest.mark.parametrize(
    ("name", "value", "second_cell"),
    [
        ("interval_starts", -1, 0),
        ("interval_starts", 2**32 + 1, 0),
        ("interval_lengths", 3, torch.nan),
        ("interval_lengths", 2**63 - 1, torch.nan),
    ],
)
def test_an_interval_outside_the_ranks(backend, name, value, second_cell):
    arguments = one_ray()
    arguments[name] = arguments[name].long()
    arguments[name][1] = value
    if backend.accelerated:
        cells = first_channel_and_gradients(backend, arguments)[0]
        assert_close(cells, torch.tensor([1, second_cell, 3]))
    else:
        with pytest.raises(IndexError, match=rf"{name}\[1\] must .* got {value}"):
            bev_pool_v2(**arguments)


@pytest.mark.parametrize("pool", [bev_pool_v2, v3_of])
@pytest.mark.parametrize("batch", [0, 1])
def test_no_ranks(backend, pool, batch):
    depth, feat = lifted((batch, 1, 3, 1, 1), 2)
    empty = {name: ints() for name in one_ray() if name.startswith(("ranks", "interval"))}
    arguments = backend.put(one_ray(depth=depth, feat=feat, **empty))
    bev = pool(**arguments | {"bev_feat_shape": (batch, 1, 1, 3, 2)})
    gradients = torch.autograd.grad(bev.sum(), (arguments["depth"], arguments["feat"]))
    assert_identical((bev, gradients), (torch.zeros(batch, 2, 1, 1, 3), 0 * depth, 0 * feat))


def test_ranks_but_no_intervals(backend):
    arguments = one_ray(interval_starts=ints(), interval_lengths=ints())
    assert not any(found.any() for found in first_channel_and_gradients(backend, arguments))


@pytest.mark.parametrize("form", [list, np.array, torch.tensor, lambda s: [*map(torch.tensor, s)]])
def test_shape_in_any_form(backend, form):
    bev = bev_pool_v2(**backend.put(one_ray(bev_feat_shape=form((1, 1, 1, 3, 2)))))
    assert bev.flatten().tolist() == [1, 2, 3, 10, 20, 30]


@pytest.mark.parametrize(
    "dtypes",
    [
        (torch.float32, torch.float16),
        (torch.bfloat16, torch.float32),
        (torch.float16, torch.bfloat16),
    ],
)
def test_mixed_dtypes_promote(backend, dtypes):
    arguments = one_ray()
    for name, dtype in zip(("depth", "feat"), dtypes, strict=True):
        arguments[name] = arguments[name].to(dtype)
    found = first_channel_and_gradients(backend, arguments)
    assert [tensor.dtype for tensor in found] == [torch.float32, *dtypes]
    assert [tensor.tolist() for tensor in found] == [[1, 2, 3], [11] * 3, [6] * 2]


@pytest.mark.parametrize("channels", [1, 8, 9, 88, 129])
def test_any_channel_count(backend, channels):
    channels = usual_channels(backend, channels)
    depth, feat = lifted((2, 1, 3, 1, 3), channels)
    inputs = depth, feat, *any_ranks(depth, feat, 25, 18), (2, 1, 3, 3, channels)
    assert_matches(
        backend,
        bev_pool_v2,
        reference.bev_pool_v2,
        *inputs,
        *any_intervals(25, 9),
        terms=16 + channels,
    )


@pytest.mark.full_size
@pytest.mark.parametrize("longest", [3, 3000])
def test_many_intervals_in_any_order(backend, dtype, longest):
    channels = usual_channels(backend, 20)
    depth, feat = lifted((2, 2, 9, 5, 7), channels, dtype)
    inputs = depth, feat, *any_ranks(depth, feat, 9000, 2000), (2, 1, 25, 40, channels)
    intervals = any_intervals(9000, 60000 // longest, longest)
    assert_matches(backend, bev_pool_v2, reference.bev_pool_v2, *inputs, *intervals, terms=400)


@pytest.mark.rare_kernel
@pytest.mark.parametrize("cells", [1, 7])
def test_long_intervals_over_one_cell_or_mixed_ones(backend, cells):
    depth, feat = lifted((1, 1, 3, 1, 2), 3)
    *ranks, _ = any_ranks(depth, feat, 420, cells)
    inputs = depth, feat, *ranks, torch.arange(420) // 200 % cells, (1, 1, 1, 7, 3)
    intervals = ints(0, 100, 128), ints(420, 290, 128)
    assert_matches(backend, bev_pool_v2, reference.bev_pool_v2, *inputs, *intervals, terms=1000)


@pytest.mark.full_size
@pytest.mark.parametrize("cells", [1, 900, 100_000])
def test_v3_sums_a_cell_in_input_order_however_cells_are_mixed(backend, cells):
    depth, feat = lifted((1, 3, 20, 8, 11), 12)
    ranks, shape = any_ranks(depth, feat, 70_000, cells), (1, 1, 1, cells, 12)
    inputs = depth, feat, *ranks, shape
    assert_matches(backend, bev_pool_v3, reference.bev_pool_v3, *inputs, terms=1000)
    order = ranks[2].argsort(stable=True)
    in_order = backend.put(depth, feat, *(rank[order] for rank in ranks), shape)
    assert_identical(bev_pool_v3(*in_order), bev_pool_v3(*backend.put(inputs)))


@pytest.mark.parametrize("changed", [(), (1,), (2,), (1, 2)])
def test_ranks_that_are_almost_a_frustums(backend, changed):
    """One point is given another's depth rank, pixel or both."""
    frustum = 1, 2, 3, 2, 3
    ranks = plan_ranks(cloud(*frustum), *GRID)
    other = int((ranks[2] != ranks[2][0]).nonzero()[0])
    for table in changed:
        ranks[table][0] = ranks[table][other]
    inputs = *lifted(frustum, 4), ranks[1], ranks[2], ranks[0], (1, 2, 3, 5, 4), *ranks[3:]
    assert_matches(backend, bev_pool_v2, reference.bev_pool_v2, *inputs)


def test_values_that_are_not_pooled_do_not_spread(backend):
    depth = torch.tensor([1, torch.nan, torch.inf]).view(1, 1, 3, 1, 1).requires_grad_()
    arguments = one_ray(depth=depth, ranks_bev=ints(0, 1, 9), interval_lengths=ints(1, 0, 1))
    expected = torch.tensor([1, 0, 0]), torch.tensor([11, 0, 0]), torch.ones(2)
    assert_close(first_channel_and_gradients(backend, arguments), expected)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"ranks_bev": torch.zeros(3)}, TypeError, "ranks_bev must be int32 or int64"),
        ({"interval_starts": None}, TypeError, "interval_starts must be a torch.Tensor"),
        ({"depth": torch.ones(1, 1, 3, 1, 1).int()}, TypeError, "depth must be float32"),
        ({"ranks_feat": ints(0)}, ValueError, "ranks_feat .* P = 3 as in ranks_depth"),
        ({"interval_lengths": ints(1)}, ValueError, "K = 3 as in interval_starts"),
        ({"feat": torch.ones(1, 2)}, ValueError, r"feat must have shape \[B, N, h, w, C\]"),
        ({"bev_feat_shape": (1, 2, 1, 1, 3)}, ValueError, "C = 2 as in feat"),
        ({"bev_feat_shape": (1, 1, 3, 2)}, ValueError, "bev_feat_shape must have 5 entries"),
        ({"bev_feat_shape": (2, 1, 2**15, 2**15, 2)}, ValueError, r"at most 2\^31 - 1"),
    ],
)
def test_errors_name_their_cause(backend, change, error, message):
    with pytest.raises(error, match=message):
        bev_pool_v2(**backend.put(one_ray(**change)))


def test_v3_takes_all_of_the_depth_arguments_or_none():
    with pytest.raises(ValueError, match=r"got None for \['ranks_feat'\]"):
        v3_of(**one_ray(ranks_feat=None))
    with pytest.raises(ValueError, match=r"ranks_bev must have shape \[N, 4\]"):
        v3_of(**one_ray(depth=None, ranks_depth=None, ranks_feat=None))


@pytest.mark.cpu_only
@pytest.mark.memory
def test_neither_the_product_nor_the_overlaps_are_stored():
    depth, feat = lifted((1, 2, 50, 20, 25), 128)
    ranks = any_ranks(depth, feat, 50_000, 100)
    intervals = torch.arange(40), torch.full((40,), 49_000)
    inputs = depth, feat, *ranks, (1, 1, 10, 10, 128), *intervals
    assert memory.peak_extra_bytes(lambda: with_gradients(bev_pool_v2, *inputs)) < 12e6
