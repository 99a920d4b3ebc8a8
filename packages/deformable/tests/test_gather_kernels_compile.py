"""The gathers and the points' gradients compile, with the structure that makes them fast."""

import re

import pytest
import torch
from gather_inputs import SIZES, aggregation_inputs, attention_inputs

from driving_ops.deformable import deformable_aggregation, multi_scale_deformable_attn
from driving_ops_testing import compiled_code
from driving_ops_testing.calls import step

pytestmark = pytest.mark.kernel_compile


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def compiled(compile_kernels, backend, op, inputs, depth):
    """Both kernels of `op` for each chip, checked for what they have in common."""
    dtype = inputs[0].dtype
    if backend.kind == "npu" and dtype == torch.float64:
        pytest.skip("an NPU has no float64")
    results = compile_kernels.inspect(lambda: step(op, inputs))
    assert len({each.kernel for each in results}) == 2
    for each in results:
        assert not each.scalar_warnings, f"{each.variant} on {each.release}"
        if backend.kind == "cuda":
            assert not re.search(r"\b(ATOMG?|REDG?)\b", each.sass)
            # These kernels may fuse, so the product that places a point must say that they do not.
            assert f"mul.rn.f{max(dtype.itemsize, 4) * 8}" in each.code
            if depth % 32 == 0:
                assert 128 in compiled_code.access_bits(each.code, "ld")
                assert not re.search(r"\b(LDS|STS|BAR)\b", each.sass), each.variant
    return results


@pytest.mark.parametrize(
    ("depth", "points", "dtype"),
    [
        (32, 8, torch.float32),
        slow(32, 4, torch.float16),
        slow(64, 1, torch.float32),
        slow(512, 1, torch.bfloat16),
        slow(80, 3, torch.float16),
        slow(1, 4, torch.float32),
        slow(255, 2, torch.float32),
        slow(512, 4, torch.float64),
    ],
    ids=str,
)
def test_attention(compile_kernels, backend, depth, points, dtype):
    inputs = attention_inputs(depth=depth, points=points, dtype=dtype)
    for each in compiled(compile_kernels, backend, multi_scale_deformable_attn, inputs, depth):
        if "910" in each.chip:
            copies = compiled_code.row_copies_per_wait(each.code)
            assert len(copies) == 4
            assert min(copies) >= 16


@pytest.mark.parametrize(
    ("groups", "depth", "dtype"),
    [
        (8, 32, torch.float32),
        slow(8, 32, torch.bfloat16),
        slow(1, 512, torch.float16),
        slow(131, 1, torch.float32),
        slow(3, 255, torch.float16),
        slow(8, 32, torch.float64),
    ],
    ids=str,
)
def test_aggregation(compile_kernels, backend, groups, depth, dtype):
    inputs = aggregation_inputs(groups=groups, depth=depth, sizes=SIZES, dtype=dtype)
    compiled(compile_kernels, backend, deformable_aggregation, inputs, depth)
