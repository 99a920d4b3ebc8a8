"""What only the accelerators' convolution and pooling have: tiles, blocks and unchecked tables."""

import math
import sys
from types import SimpleNamespace

import pytest
import torch
from raw_tables import (
    convolve,
    expected_convolution,
    expected_weight_grad,
    max_pool,
    ops,
    random_table,
)
from scenes import leaves, random_sites

from driving_ops.sparse_conv import sparse_conv, sparse_max_pool, submanifold_map
from driving_ops.sparse_conv.sparse_conv import tiling
from driving_ops_testing.calls import Watch, step, strided
from driving_ops_testing.compare import assert_close, assert_identical
from driving_ops_testing.emulation.state import STATE, DeviceLog

pytestmark = pytest.mark.accelerator_only

LAYOUTS = {
    "in": lambda weight: weight,
    "out": lambda weight: weight.permute(1, 2, 0).contiguous().permute(2, 0, 1),
    "neither": strided,
    "sliced": lambda weight: torch.cat([weight, weight], 2)[..., 1 : 1 + weight.shape[2]].copy_(
        weight
    ),
}


def assert_both_products(backend, table, dtype=torch.float32):
    taps, rows = len(table) - 1, table.shape[1]
    shapes = (rows, 4), (16, taps, 4), (rows, 16), (16,)
    features, weight, grad, bias = (torch.randn(shape).to(dtype) for shape in shapes)
    expected = expected_convolution(features, weight, table)
    for given, added in ((None, 0), (bias, bias)):
        found = convolve(*backend.put(features, weight, table, given))
        assert_close(found, expected + added, terms=4 * taps)
    found = ops.sparse_conv_weight_grad(*backend.put(features, grad, table), None)
    assert_close(found, expected_weight_grad(features, grad, table), terms=rows)


@pytest.mark.parametrize("taps", [1, 32, 33, 125])
def test_tap_counts_around_a_mask_of_bits(backend, taps):
    table = random_table(taps, 70)
    table[: taps - 1][torch.rand(taps - 1) < 0.5] = -7  # taps to skip; any negative is absent
    assert_both_products(backend, table)


def test_rounds_once(backend, dtype):
    assert_both_products(backend, random_table(9, 70), dtype)


@pytest.mark.parametrize("scratch", [1, 2**10, 2**17])
def test_little_scratch(backend, monkeypatch, scratch):
    """The NPU then takes many blocks, and on CUDA one sum takes several parts."""
    monkeypatch.setattr(tiling, "SCRATCH_BYTES", scratch)
    rows = 2100 if backend.kind == "cuda" else min(scratch // 20 + 5, 4500)
    assert_both_products(backend, random_table(2, rows), torch.bfloat16)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_weight_layouts(backend, layout):
    features, weight, table = torch.randn(20, 4), torch.randn(16, 3, 4), random_table(3, 20)
    found = convolve(
        backend.put(features), LAYOUTS[layout](backend.put(weight)), backend.put(table)
    )
    assert_close(found, expected_convolution(features, weight, table), terms=12)


def test_an_entry_past_the_rows_reads_nan_and_sends_no_gradient(backend):
    table = torch.tensor([[3, 1, -1], [1, -1, 2**31 - 1], [2, 0, 1]], dtype=torch.int32)
    table, features = backend.put(table, torch.tensor([[math.nan], [2], [5]]))
    ones, expected = torch.ones_like(features), torch.tensor([[math.nan], [2], [math.nan]])
    assert_identical(convolve(features, ones.new_ones(1, 2, 1), table), expected)
    assert ops.sparse_conv_weight_grad(features, ones, table, None).tolist() == [[[2], [2]]]
    maxima, winners = ops.sparse_max_pool(features, table, None)
    assert_identical(maxima, expected)
    assert winners.tolist() == [[-1], [1], [-1]]
    assert ops.sparse_max_pool_backward(ones, winners, table).tolist() == [[0], [1], [0]]


def test_no_rows_to_read(backend):
    table = backend.put(torch.tensor([[0, -1], [0, 1]], dtype=torch.int32))
    features, weight = backend.put(torch.ones(0, 4), torch.ones(1, 1, 4))
    expected = torch.tensor([[math.nan], [0]])
    assert_identical(ops.sparse_conv(features, weight, None, table, table[:, :0]), expected)
    assert_identical(ops.sparse_max_pool(features, table, table[:, :0])[0], expected.expand(2, 4))


def test_a_damaged_order_stays_in_bounds(backend, emulated):
    """The backend checks each address. The outputs that are still listed are right."""
    features, weight, table = torch.randn(70, 4), torch.randn(16, 3, 4), random_table(3, 70)
    table[-1, :5] = torch.tensor([-1, 70, 2**31 - 1, -(2**31), int(table[-1, -1])])
    listed = table[-1, 5:]
    expected = expected_convolution(features, weight, table)
    assert_close(convolve(features, weight, table)[listed], expected[listed], terms=12)
    assert ops.sparse_conv_weight_grad(features, expected.float(), table, None).isfinite().all()


def test_cuda_skips_the_taps_that_no_output_of_a_tile_has(backend):
    """An infinite weight shows which were taken: it makes NaN of an absent neighbour."""
    if backend.kind != "cuda":
        pytest.skip("the NPU multiplies every tap")
    rows = torch.arange(128)
    table = torch.stack([rows, torch.where(rows % 2 == 0, rows, -1), (rows % 2).argsort()]).int()
    weight = torch.tensor([1, math.inf]).view(1, 2, 1)
    result = convolve(*backend.put(torch.ones(128, 1), weight, table))
    assert result.flatten().tolist() == [math.inf, 1] * 64


def train(rows):
    table, inputs = random_table(9, rows), leaves((rows, 4), (16, 9, 4), (16,))
    return step(lambda f, w, b: (convolve(f, w, table, b), max_pool(f, table)), inputs)


def test_autocast_does_not_reach_into_the_ops(emulated):
    expected = train(30)
    torch.manual_seed(0)
    with torch.autocast("cpu", torch.bfloat16):
        assert_identical(train(30), expected)


def test_no_wait_and_no_new_variant_for_other_row_counts(emulated):
    variants = []
    for rows in (1, 64, 1025, 200_001):
        with STATE.changed(log=(log := DeviceLog()), dry_run=True):
            train(rows)
        assert log.synchronisations == []
        variants.append({launch.variant() for launch in log.launches})
    assert variants[0]
    assert variants == variants[:1] * 4


def test_the_npus_sums_of_products_may_be_in_a_private_format(backend, emulated, monkeypatch):
    if backend.kind != "npu":
        pytest.skip("stands in for torch_npu")
    features, grad, table = torch.randn(20, 4), torch.randn(20, 16), random_table(3, 20)
    # Only those sums have three axes. This format stores a tensor's negative.
    torch_npu = SimpleNamespace(
        get_npu_format=lambda tensor: 29 if tensor.ndim == 3 else 2,
        npu_format_cast=lambda tensor, _: -tensor,
    )
    monkeypatch.setitem(sys.modules, "torch_npu", torch_npu)
    found = ops.sparse_conv_weight_grad(features, grad, table, None)
    assert_close(found, -expected_weight_grad(features, grad, table), terms=20)


@pytest.fixture
def neighbours(backend, emulated):
    if backend.kind != "cuda":
        pytest.skip("the limits are CUDA's")
    with STATE.changed(cpu_kernels=True):
        return submanifold_map(random_sites(20, (5, 5)), 5, 3)


def test_host_calls(host_calls, neighbours):
    inputs = leaves((20, 4), (16, 3, 3, 4), (16,))
    host_calls(lambda f, w, b: sparse_conv(f, w, neighbours, b), *inputs).assert_within(1, 5)
    host_calls(lambda f, w: sparse_conv(f, w, neighbours), *inputs[:2]).assert_within(1, 3)
    host_calls(lambda f: sparse_max_pool(f, neighbours), inputs[0]).assert_within(1, 1)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_no_weight_is_copied(host_calls, neighbours, layout):
    weight = LAYOUTS[layout](torch.ones(16, 9, 4))
    host_calls(convolve, torch.ones(20, 4), weight, random_table(9, 20)).assert_within(1)


def test_autocast_adds_two_casts(host_calls, neighbours):
    features, weight, bias = leaves((20, 4), (16, 3, 3, 4), (16,))
    outside = []
    with torch.autocast("cpu", torch.float16), torch.no_grad():
        host_calls(sparse_conv, features, weight, neighbours, bias).assert_within(1)
        with Watch(lambda op, _: outside.append(op)):
            sparse_conv(features, weight, neighbours, bias)
    copies = [op.name() for op in outside if not op.is_view]
    assert copies == ["aten::_to_copy", "aten::_to_copy", "driving_ops::sparse_conv"]


def test_tf32_follows_torchs_switch_for_convolutions(neighbours, device_log):
    def precisions(dtype=torch.float32):
        device_log.launches.clear()
        inputs = [leaf.to(dtype) for leaf in leaves((20, 4), (16, 3, 3, 4))]
        with STATE.changed(dry_run=True):
            step(lambda f, w: sparse_conv(f, w, neighbours), inputs)
        return {launch.arguments.get("PRECISION") for launch in device_log.launches} - {None}

    cudnn = torch.backends.cudnn
    assert precisions() == {"ieee"}
    cudnn.allow_tf32 = True  # conftest.py restores it
    assert precisions() == {"tf32"}
    assert precisions(torch.float64) == {"ieee"}
    if hasattr(cudnn, "conv"):
        cudnn.conv.fp32_precision = "ieee"  # reading `allow_tf32` now raises, until it is set
        assert precisions() == {"ieee"}


def test_tf32_takes_the_nearest_factors(backend):
    if backend.kind != "cuda":
        pytest.skip("is CUDA's")
    torch.backends.cudnn.allow_tf32 = True  # conftest.py restores it
    unit, full_nan = 2.0**-10, torch.tensor([2**31 - 1], dtype=torch.int32).view(torch.float32)
    given = torch.cat([torch.tensor([1 + 0.75 * unit, -1 - 0.25 * unit, math.inf]), full_nan])
    nearest = torch.tensor([1 + unit, -1, math.inf, math.nan])[:, None]
    table = torch.arange(4, dtype=torch.int32).repeat(2, 1)
    given, table, one = backend.put(given[:, None], table, torch.ones(1, 1, 1))
    assert_identical(convolve(given, one, table), nearest)
    assert_identical(convolve(one[0], given[:, None], table[:, :1]).T, nearest)
    found = ops.sparse_conv_weight_grad(one[0], given.T, table[:, :1], None)
    assert_identical(found[:, 0], nearest)


def test_offsets_past_2_to_the_31(backend, emulated):
    """Memory that is never touched costs nothing, and at full size the backend copies none."""
    if backend.kind != "cuda":
        pytest.skip("the NPU's offsets are those of the shared gather")
    rows = 2**27 + 2
    features = torch.empty(rows, 16, dtype=torch.bfloat16)
    features[-1] = torch.arange(16)
    weight = features.as_strided((2, 1, 16), (16 * (rows - 1), 16, 1))
    weight[0] = 1
    table = torch.tensor([[rows - 1], [0]], dtype=torch.int32)
    reverse, grad = table[:, :1].expand(2, rows), features[:1, :1]
    with STATE.changed(full_size=True):
        assert ops.sparse_conv(features, weight, None, table, reverse).tolist() == [[120, 1240]]
        assert_identical(ops.sparse_max_pool(features, table, reverse)[0], features[-1:])
        found = ops.sparse_conv_weight_grad(features, grad, table, reverse)
        assert_identical(found[0], features[-1:])
