"""What Huawei's compilers keep exact, and what running their output shows."""

import math
import re

import pytest
import torch
from runtime.accelerator.launch import launch
from runtime.accelerator.tiling import Split

from driving_ops_testing.compare import assert_identical
from driving_ops_testing.compilers import ascend
from driving_ops_testing.compilers.tools import CompileError

pytestmark = pytest.mark.accelerator_only

COUNT = 32 * 64


@pytest.fixture
def npu(emulated, backend):
    if backend.kind != "npu":
        pytest.skip("is about the output of Huawei's compiler")


@pytest.fixture
def rewritten(backend):
    if backend.name != "npu-rewritten":
        pytest.skip("is about npu-rewritten")


def combined(kernels, how, a, b):
    result = torch.empty_like(a)
    launch(
        kernels.combine,
        Split(tasks=32, programs=32, tasks_per_program=1),
        result=result,
        left=a,
        right=b,
        HOW=how,
    )
    return result


def dividends_and_divisors():
    """Of every magnitude, with dividends at and just below a multiple, where rounding tells."""
    a, b = ((2 ** (31 * torch.rand(COUNT, dtype=torch.float64))).long() for _ in range(2))
    a[:64], b[:32], b[63] = 2**31 - 1, torch.arange(1, 33), 2**31 - 1
    a[64::2] = (a // b * b)[64::2]
    a[64::4] = (a[64::4] - 1).clamp(min=0)
    return a.int(), b.int()


def test_quotient_is_exact(backend, kernels):
    a, b = dividends_and_divisors()
    assert_identical(combined(kernels, "quotient", *backend.put(a, b)), a // b)


def test_an_int32_division_is_refused_and_would_be_wrong(npu, kernels, monkeypatch):
    a, b = dividends_and_divisors()
    with pytest.raises(CompileError, match="divides an integer vector"):
        combined(kernels, "divide", a, b)
    monkeypatch.setattr(ascend, "_VECTOR_DIVISION", re.compile("nothing is refused"))
    wrong = combined(kernels, "divide", a, b) != a // b
    assert wrong.any()
    assert a[wrong].min() > 2**24


def test_an_operation_without_a_known_form_is_refused(rewritten, kernels):
    with pytest.raises(CompileError, match=r"no CPU form.*hfusion\.sort"):
        combined(kernels, "sort", torch.ones(COUNT), torch.ones(COUNT))


def tiles(values):
    return values.view(-1, 64)


def reduced(a, b):
    a, b = tiles(a), tiles(b)
    return a.sum(1, True) + b.amax(1, True) - a.amin(1, True) + b.cumsum(1)


INTEGER_RESULTS = {
    "remainder": lambda a, b: a.fmod(b),
    "compare": lambda a, b: (a < b) + (a >= b) * 2 + (a != b) * 4 + (a <= b) * 8,
    "bits": lambda a, b: ((a ^ b) >> 3) + (~a << 2) + (a | 5) + b.abs(),
    "reduce": reduced,
    "narrow": lambda a, b: a * b + a.short() + b.char(),
    "scan": lambda a, b: a.view(-1, 8, 8).cumsum(1) + b.view(-1, 8, 8).cumsum(2),
}


@pytest.mark.parametrize("how", INTEGER_RESULTS)
def test_integers_past_float32_stay_exact(npu, kernels, how):
    a = torch.randint(-(2**30), 2**30, (COUNT,), dtype=torch.int32)
    b = a + torch.randint(-1, 2, (COUNT,), dtype=torch.int32)
    with torch._C.DisableTorchFunction():
        expected = INTEGER_RESULTS[how](a, b).int().flatten()
    assert_identical(combined(kernels, how, a, b), expected)


def test_comparing_with_a_constant_stays_exact(npu, kernels):
    """`!= 0` goes through float32, which no other constant may."""
    b = torch.randint(-2, 3, (COUNT,), dtype=torch.int32)
    a = b + 2**30
    expected = (a != 2**30 + 1) + (b != 0) * 2
    assert_identical(combined(kernels, "unequal", a, b), expected.int())


FLOAT_RESULTS = {
    "round": lambda a, b: (
        a.floor() + b.ceil() * 64 + a.int() * 4096 + b.abs().double().sqrt().float()
    ),
    "compare": INTEGER_RESULTS["compare"],
    "gather": lambda a, b: tiles(a).gather(1, tiles(b).view(torch.int32).long() & 63),
}


@pytest.mark.parametrize("how", FLOAT_RESULTS)
def test_float_forms_are_right(npu, kernels, how):
    a, b = (torch.randn(2, COUNT) * 8).unbind()
    b[::5] = a[::5]
    assert_identical(combined(kernels, how, a, b), FLOAT_RESULTS[how](a, b).float().flatten())


def test_a_nan_is_unequal_to_everything(npu, kernels):
    """The chip's own `!=` is false for one."""
    a, b = torch.randn(2, COUNT).unbind()
    a[::2], b[::3] = math.nan, math.nan
    assert_identical(combined(kernels, "differ", a, b), (a != b) + (a != a) * 2.0)


def test_a_nan_is_skipped_lane_by_lane_but_not_by_a_reduction(npu, kernels):
    a, b = torch.randn(2, COUNT).unbind()
    a[3], b[4] = math.nan, math.nan
    assert_identical(combined(kernels, "minimum", a, b), torch.fmin(a, b))
    assert_identical(tiles(combined(kernels, "greatest", a, b))[:, 0], tiles(a).amax(1))


def test_what_becomes_of_a_mask_shows(npu, kernels):
    values, index = torch.ones(4), torch.tensor([0, -1, 1, 1], dtype=torch.int32)
    two = Split(tasks=2, programs=2, tasks_per_program=1)
    with pytest.raises(AssertionError, match="clamp the address"):
        launch(kernels.gather_unclamped, two, values=values, index=index)
    with pytest.raises(AssertionError, match="rewrites what another wrote"):
        launch(kernels.store_own_lane, two, values=values, owner=index)


def test_integer_atomics_run_and_are_checked(rewritten, kernels):
    lowest, index = torch.full((3,), 9, dtype=torch.int32), torch.tensor([2, 0, 2, 0])
    two = Split(tasks=2, programs=2, tasks_per_program=1)
    launch(kernels.lower_at, two, lowest=lowest, index=index.int())
    assert lowest.tolist() == [0, 9, -1]
    with pytest.raises(AssertionError, match="out-of-bounds"):
        launch(kernels.lower_at, two, lowest=lowest, index=index.int() + 1)
