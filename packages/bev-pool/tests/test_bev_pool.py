import numpy as np
import pytest
import torch
from scenes import any_cells, assert_matches, ints, usual_channels

from driving_ops.bev_pool import bev_pool, bev_pool_v3
from driving_ops.bev_pool.bev_pool import reference
from driving_ops_testing import memory
from driving_ops_testing.compare import assert_close, assert_identical


@pytest.mark.parametrize("size", [int, np.int32, np.int64, torch.tensor])
def test_one_row_with_sizes_of_any_type(backend, size):
    feat, cells = backend.put(torch.tensor([[5.0]]), ints([0, 0, 0, 0]))
    assert_identical(bev_pool(feat, cells, *[size(1)] * 4), torch.full((1, 1, 1, 1, 1), 5.0))


def test_columns_are_h_w_d_b(backend):
    expected = torch.zeros(2, 2, 3, 5, 7)
    expected[1, :, 2, 4, 6] = torch.tensor([1.0, 2.0])
    feat, cells = backend.put(torch.tensor([[1.0, 2.0]]), ints([4, 6, 2, 1]))
    assert_identical(bev_pool(feat, cells, 2, 3, 5, 7), expected)


def test_rows_outside_are_dropped_without_gradient(backend):
    cells = torch.ones(4, 6, 4, dtype=torch.int64)
    for column, size in enumerate((5, 7, 3, 2)):
        cells[column, :, column] = torch.tensor([-1, size, 2**31, 2**32, 2**63 - 1, -(2**63)])
    feat, cells = backend.put(torch.full((24, 3), torch.nan).requires_grad_(), cells.view(-1, 4))
    bev = bev_pool(feat, cells, 2, 3, 5, 7)
    bev.backward(torch.full_like(bev, torch.nan))
    assert not bev.any()
    assert not feat.grad.any()


@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16])
def test_half_types_accumulate_in_float32(backend, half):
    feat, cells = backend.put(torch.ones(4096, 1, dtype=half), torch.zeros(4096, 4).int())
    assert_identical(bev_pool(feat, cells, 1, 1, 1, 1).flatten(), torch.tensor([4096], dtype=half))


@pytest.mark.parametrize("channels", [1, 7, 8, 9, 33, 129])
def test_any_channel_count(backend, channels):
    channels = usual_channels(backend, channels)
    feat = torch.randn(50, channels, requires_grad=True)
    inputs = feat, any_cells(50, 3, 1, 3, 9), 3, 1, 3, 9
    assert_matches(backend, bev_pool, reference.bev_pool, *inputs)


@pytest.mark.full_size
@pytest.mark.parametrize(
    ("rows", "channels", "grid"),
    [
        (20000, 80, (2, 1, 61, 67)),
        (300, 19, (3, 2, 101, 103)),
        (30000, 5, (1, 1, 3, 3)),
        (4000, 12, (700, 1, 1, 3)),
        (100, 5000, (1, 1, 7, 9)),
    ],
)
def test_dense_sparse_and_odd_maps(backend, dtype, rows, channels, grid):
    channels = usual_channels(backend, channels)
    feat = torch.randn(rows, channels).to(dtype).requires_grad_()
    inputs = feat, any_cells(rows, *grid), *grid
    assert_matches(backend, bev_pool, reference.bev_pool, *inputs, terms=16 + rows // 100)


def test_a_row_does_not_take_in_its_neighbours_in_memory(backend):
    storage = backend.put(torch.full((40, 7), torch.nan))
    storage[:, :5] = 1
    cells = backend.put(torch.zeros(40, 4).int())
    for feat in (storage[:, :5], storage[:1, :5].expand(40, 5)):
        assert_identical(bev_pool(feat, cells, 1, 1, 1, 1).flatten(), torch.full((5,), 40.0))


@pytest.mark.parametrize(
    ("rows", "channels", "grid"),
    [(0, 3, (2, 1, 3, 4)), (5, 0, (2, 1, 3, 4)), (5, 3, (0, 1, 3, 4)), (5, 3, (2, 1, 0, 4))],
)
def test_empty(backend, rows, channels, grid):
    feat, cells = backend.put(
        torch.ones(rows, channels).requires_grad_(), torch.zeros(rows, 4).int()
    )
    bev = bev_pool(feat, cells, *grid)
    bev.sum().backward()
    assert_identical((bev, feat.grad), (torch.zeros(grid[0], channels, *grid[1:]), 0 * feat))


def test_v3_without_depth_pools_rows(backend):
    feat, cells = torch.randn(2, 3, 4, 5, requires_grad=True), any_cells(24, 2, 3, 2, 4)
    assert_matches(
        backend,
        lambda feat, cells: bev_pool_v3(None, feat, None, None, cells, (2, 3, 2, 4, 5)),
        lambda feat, cells: reference.bev_pool(feat.view(-1, 5), cells, 2, 3, 2, 4),
        feat,
        cells,
    )


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"geom_feat": torch.zeros(2, 4)}, TypeError, "geom_feat must be int32 or int64"),
        ({"feat": ints([1], [2])}, TypeError, "feat must be float32"),
        ({"geom_feat": torch.zeros(3, 4).int()}, ValueError, r"N = 2 as in feat, got \[3, 4\]"),
        ({"H": 2.0}, TypeError, "H must be an integer, got 2.0"),
        ({"W": -1}, ValueError, r"B, D, H, W must not be negative, got \[1, 1, 1, -1\]"),
        ({"H": 2**16, "W": 2**15}, ValueError, r"at most 2\^31 - 1"),
        ({"B": 0, "H": 2**40, "W": 2**40}, ValueError, r"at most 2\^31 - 1"),
    ],
)
def test_errors_name_their_cause(backend, change, error, message):
    good = {
        "feat": torch.ones(2, 1),
        "geom_feat": torch.zeros(2, 4).int(),
        **dict.fromkeys("BDHW", 1),
    }
    with pytest.raises(error, match=message):
        bev_pool(**backend.put(good | change))


def test_too_many_rows(backend):
    feat, cells = backend.put(torch.ones(1, 1), torch.zeros(1, 4).int())
    with pytest.raises(ValueError, match="rows in geom_feat must be at most"):
        bev_pool(feat.expand(2**31, 1), cells.expand(2**31, 4), 1, 1, 1, 1)


@pytest.mark.cpu_only
@pytest.mark.memory
def test_limits_are_checked_before_anything_is_converted():
    few, rank, shape = torch.ones(1, 1, 1, 1, 1), ints(0), (1, 1, 1, 1, 1)
    many = torch.ones(2, 1, 1, 1, 1).half().expand(2, 1, 2**30, 1, 1)
    for arguments in (
        (many, few, rank, rank, rank),
        (few, many, rank, rank, rank),
        (None, many, None, None, ints([0, 0, 0, 0]).expand(2**31, 4)),
    ):
        with memory.capped(2**28), pytest.raises(ValueError, match=r"at most 2\^31 - 1"):
            bev_pool_v3(*arguments, shape)


@pytest.mark.cpu_only
@pytest.mark.memory
def test_features_are_not_copied():
    feat, cells = torch.ones(200_000, 80), any_cells(200_000, 1, 1, 64, 64)
    assert memory.peak_extra_bytes(lambda: bev_pool(feat, cells, 1, 1, 64, 64)) < feat.nbytes / 4


@pytest.mark.cpu_only
@pytest.mark.memory
def test_a_map_too_large_to_allocate_leaves_the_process_usable():
    feat, cells = torch.ones(1, 64), torch.zeros(1, 4).int()
    with memory.capped(2**28), pytest.raises(RuntimeError, match="allocate memory"):
        bev_pool(feat, cells, 1, 1, 2**15, 2**15)
    assert bev_pool(feat, cells, 1, 1, 1, 1).sum() == 64


@pytest.mark.large
def test_offsets_past_2_to_the_31(backend):
    feat = torch.arange(1.0, 131).repeat(2, 1).bfloat16().requires_grad_()
    feat, cells = backend.put(feat, ints([0, 0, 0, 0], [4095, 4095, 0, 0]))
    bev = bev_pool(feat, cells, 1, 1, 4096, 4096)
    assert_close(bev[0, :, 0, -1, -1], feat[1])
    assert_close(torch.autograd.grad(bev, feat, bev.detach()), feat)
