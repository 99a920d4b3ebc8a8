"""Compiled kernels outlive the checkout that made them, so no edit may be hidden by one."""

import pytest
import torch

from driving_ops_testing.compilers.ascend import exact_linalg
from driving_ops_testing.compilers.variants import Pointer, Variant

SOURCE = """
import triton
import triton.language as tl

FILLER = tl.constexpr({filler})

@triton.jit
def fill(target):
    tl.store(target + tl.arange(0, 8), FILLER)
"""


@pytest.mark.kernel_compile
def test_a_kernel_is_compiled_anew_when_only_a_global_constant_differs(
    backend, tmp_path, monkeypatch
):
    if backend.kind != "npu":
        pytest.skip("this process has Triton's interpreter in place of its compiler")
    for filler in (12345, 54321):
        module = f"filling_with_{filler}"
        (tmp_path / module).mkdir()
        (tmp_path / module / f"{module}.py").write_text(SOURCE.format(filler=filler))
        monkeypatch.syspath_prepend(tmp_path / module)
        variant = Variant("Ascend910B1", module, "fill", (("target", Pointer(torch.int32, 0)),))
        assert str(filler) in exact_linalg(variant)
