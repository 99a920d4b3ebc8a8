"""The transposed gather's kernels compile, with the structure that makes them fast."""

import re

import pytest
import torch
from transposes import for_aggregation, for_attention

from driving_ops_testing import compiled_code

pytestmark = pytest.mark.kernel_compile

GEOMETRY = {"square_keys_kernel", "corner_shares_kernel"}
SUMS = {"chunk_sums_kernel", "pixel_sums_kernel"}


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("make", "depth", "dtype"),
    [
        (for_attention, 32, torch.float32),
        slow(for_aggregation, 256, torch.float16),
        slow(for_aggregation, 1, torch.bfloat16),
        slow(for_attention, 16, torch.bfloat16),
        slow(for_attention, 80, torch.float32),
        slow(for_attention, 255, torch.float16),
        slow(for_attention, 64, torch.float64),
    ],
    ids=lambda value: getattr(value, "__name__", str(value)),
)
def test_the_maps_gradient(compile_kernels, backend, make, depth, dtype):
    if backend.kind == "npu" and dtype == torch.float64:
        pytest.skip("is CUDA's")
    results = compile_kernels.inspect(make([(3, 5)], depth=depth, dtype=dtype).alone)
    assert {each.kernel for each in results} > GEOMETRY | SUMS
    for each in results:
        assert not each.scalar_warnings, f"{each.variant} on {each.release}"
        assert not re.search(r"\b(ATOMG?|REDG?)\b", each.sass)
        if each.kernel not in SUMS:
            continue
        if "910" in each.chip:
            assert min(compiled_code.row_copies_per_wait(each.code)) >= 16
        if backend.kind == "cuda" and depth % 16 == 0:
            assert 128 in compiled_code.access_bits(each.code, "ld")
