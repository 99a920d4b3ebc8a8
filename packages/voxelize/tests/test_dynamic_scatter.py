"""dynamic_scatter."""

import math

import pytest
import torch

from driving_ops.voxelize import dynamic_scatter, dynamic_voxelize
from driving_ops.voxelize.dynamic_scatter import reference
from driving_ops_testing import memory
from driving_ops_testing.compare import assert_close, assert_identical

LARGEST = 2**31 - 1
FURTHER_CHANNELS = [pytest.param(count, marks=pytest.mark.full_size) for count in (8, 23, 33, 64)]
every_reduction = pytest.mark.parametrize("reduce_type", ["max", "mean", "sum"])


def scatter_and_gradient(backend, feats, coors, reduce_type, grad=None):
    feats, coors = backend.put(feats.detach().requires_grad_(), coors)
    results = dynamic_scatter(feats, coors, reduce_type, return_map=True)
    results[0].backward(torch.ones_like(results[0]) if grad is None else backend.put(grad))
    return [tensor.detach().cpu() for tensor in (*results, feats.grad)]


def check_against_reference(backend, feats, coors, reduce_type):
    exact = feats.detach().double().requires_grad_()
    expected = reference.dynamic_scatter(exact, coors, reduce_type, return_map=True)
    grad = torch.randn(expected[0].shape).to(feats.dtype)
    expected[0].backward(grad.double())
    actual = scatter_and_gradient(backend, feats, coors, reduce_type, grad)
    assert actual[0].dtype == actual[3].dtype == feats.dtype
    assert_close(actual, (*expected, exact.grad), terms=64)


def test_two_points_in_one_voxel_and_none_dropped(backend):
    inputs = backend.put(torch.tensor([[1.0], [4.0]]), torch.tensor([[1, 2, 3]] * 2))
    voxel_feats, voxel_coors = dynamic_scatter(*inputs)
    assert (voxel_feats.tolist(), voxel_coors.tolist()) == ([[4]], [[1, 2, 3]])


def test_unsorted_batches_and_negative_entries_in_any_column(backend):
    kept = torch.tensor([[1, 0, 0, 0], [0, 5, 0, 0], [1, 0, 0, 0], [0, 0, 9, 9]])
    coors = torch.cat([kept, -torch.eye(4).long()])
    feats = torch.tensor([1.0, 2, 4, 8, *[math.nan] * 4])[:, None]
    sums, cells, point_voxel, grad = scatter_and_gradient(backend, feats, coors, "sum")
    assert sums.flatten().tolist() == [8, 2, 5]
    assert cells.tolist() == [[0, 0, 9, 9], [0, 5, 0, 0], [1, 0, 0, 0]]
    assert point_voxel.tolist() == [2, 1, 2, 0, -1, -1, -1, -1]
    assert grad.flatten().tolist() == [1, 1, 1, 1, 0, 0, 0, 0]


@pytest.mark.parametrize(
    ("values", "winner"),
    [
        ([math.nan], 0),
        ([0.0, 0.0, 0.0], 0),
        ([-math.inf, -math.inf], 0),
        ([-3.0, -1.0, -1.0], 1),
        ([math.inf, math.nan, 2.0, math.nan], 1),
    ],
)
def test_max_over_ties_and_nan(backend, values, winner):
    feats, coors = torch.tensor(values)[:, None], torch.zeros(len(values), 3).int()
    best, _, _, grad = scatter_and_gradient(backend, feats, coors, "max")
    assert_identical((best[0], grad[:, 0]), (feats[winner], torch.eye(len(values))[winner]))


@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16])
def test_half_types_are_summed_in_float32(backend, half):
    count = 300 if backend.interpreted else 4096
    inputs = backend.put(torch.ones(count, 1, dtype=half), torch.zeros(count, 3).int())
    assert dynamic_scatter(*inputs, "sum")[0].item() == count


@every_reduction
@pytest.mark.parametrize("channels", [1, 139, *FURTHER_CHANNELS])
def test_channel_counts(backend, reduce_type, channels, dtype):
    feats, coors = torch.randn(24, channels).to(dtype), torch.randint(-1, 5, (24, 3)) // 3
    check_against_reference(backend, feats, coors, reduce_type)


@pytest.mark.parametrize("columns", [3, 4])
@pytest.mark.parametrize("largest", [2**12 - 1, 2**16, 2**21 - 1, 2**24 + 1, LARGEST])
def test_far_cells_neither_merge_nor_change_order(backend, columns, largest):
    values = torch.tensor([0, largest - 1, largest, largest, -1]).int()
    coors = values[torch.randint(5, (20, columns))].repeat(2, 1)
    check_against_reference(backend, torch.randn(40, 1), coors, "sum")


# On either side of what the NPU packs into one key.
@pytest.mark.parametrize(
    "corner",
    [
        [2**24 - 1, 2**12 - 1, 2**12 - 1],
        [2**16 - 1, 2**16 - 2, 2**15 - 1],
        [2**17, 2**12 + 1, 2**12],
        [1, 2**16, 2**15],
    ],
)
def test_neighbouring_cells_at_the_limits_of_a_packed_key(backend, corner):
    choices = [torch.tensor([cell, cell - 1, 0]) for cell in corner]
    coors = torch.cartesian_prod(*choices).repeat(2, 1).int()
    check_against_reference(backend, torch.randn(len(coors), 1), coors, "sum")


@pytest.mark.full_size
def test_far_cells_among_many_points(backend):
    coors = torch.randint(-1, 9, (50_000, 4))
    coors[::7] *= LARGEST // 8
    check_against_reference(backend, torch.randn(len(coors), 1), coors, "max")


def test_a_dropped_row_need_not_fit_in_int32(backend):
    coors = torch.tensor([[2**40, -1, 0], [3, 2, 1]])
    check_against_reference(backend, torch.randn(2, 1), coors, "sum")


@every_reduction
@pytest.mark.parametrize(("points", "channels", "cell"), [(0, 3, 0), (5, 3, -1), (5, 0, 1)])
def test_empty_input_or_result(backend, reduce_type, points, channels, cell):
    feats, coors = torch.ones(points, channels), torch.full((points, 4), cell)
    check_against_reference(backend, feats, coors, reduce_type)


@pytest.mark.full_size
@pytest.mark.parametrize("reduce_type", ["max", "mean"])
def test_scans(backend, scans, reduce_type):
    points = scans.sweeps(2)
    coors = dynamic_voxelize(points, [0.5, 0.5, 4], [-40, -40, -5, 40, 40, 3])
    check_against_reference(backend, points / points.abs().amax(0), coors, reduce_type)


@pytest.mark.cpu_only
@pytest.mark.memory
@every_reduction
def test_one_crowded_voxel_among_many_needs_linear_memory(backend, reduce_type):
    coors = torch.zeros(110_000, 3).int()
    coors[100_000:, 0] = torch.arange(1, 10_001) * 200_000
    feats, results = torch.ones(len(coors), 4), []

    def step():
        results.extend(scatter_and_gradient(backend, feats, coors, reduce_type))

    assert memory.peak_extra_bytes(step) < 32 * 2**20
    crowded = 100_000 if reduce_type == "sum" else 1
    assert results[0][:, 0].tolist() == [crowded] + [1] * 10_000


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"reduce_type": "avg"}, ValueError, "reduce_type must be one of .* got 'avg'"),
        ({"coors": torch.zeros(2, 3)}, TypeError, "coors must be int32 or int64"),
        ({"coors": torch.zeros(2, 2).int()}, ValueError, r"\[N, 3 or 4\], got \[2, 2\]"),
        ({"coors": torch.zeros(2, 5).int()}, ValueError, r"\[N, 3 or 4\], got \[2, 5\]"),
        ({"coors": torch.zeros(3, 3).int()}, ValueError, "coors .* N = 2 as in feats"),
        ({"coors": torch.full((2, 3), 2**32)}, ValueError, r"coors .* 2\^31 - 1, got 4294967296"),
        ({"feats": torch.ones(2, 4).long()}, TypeError, "feats must be float32"),
        ({"feats": torch.ones(2)}, ValueError, r"feats must have shape \[N, C\]"),
    ],
)
def test_errors(backend, change, error, message):
    good = {"feats": torch.ones(2, 4), "coors": torch.zeros(2, 3).int()}
    with pytest.raises(error, match=message):
        dynamic_scatter(**backend.put(good | change))
