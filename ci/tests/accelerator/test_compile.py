import dataclasses

import pytest
import torch
from runtime.accelerator import rows
from runtime.accelerator.launch import launch
from runtime.accelerator.tiling import Split

from driving_ops_testing.chips import CHIPS_BY_NAME
from driving_ops_testing.compilers.cuda import inexact_instructions
from driving_ops_testing.compilers.tools import CompileError

pytestmark = pytest.mark.kernel_compile


@pytest.mark.parametrize("chip", ["Ascend910B1", "Ascend910_9391", "Ascend950PR_9599", "sm_90"])
def test_an_oversized_tile_fails(backend, compile_kernels, monkeypatch, chip):
    if backend.kind != CHIPS_BY_NAME[chip].kind:
        pytest.skip("is for the other kind of device")
    fitting = rows.tile_rows
    monkeypatch.setattr(
        rows,
        "tile_rows",
        lambda *args, **named: dataclasses.replace(fitting(*args, **named), tile_rows=512),
    )
    monkeypatch.setattr(compile_kernels, "chips", [CHIPS_BY_NAME[chip]])
    with pytest.raises(CompileError, match="ub overflow" if backend.kind == "npu" else "spills"):
        compile_kernels(lambda: rows.to_channels_last(torch.empty(1, 128, 4096)))


def test_approximate_division_fails_on_cuda(backend, compile_kernels, kernels):
    if backend.kind != "cuda":
        pytest.skip("only PTX is inspected")
    with pytest.raises(CompileError, match=r"div\.full"):
        compile_kernels(
            lambda: launch(kernels.divide_approximately, Split(1, 1, 1), values=torch.ones(2))
        )


@pytest.mark.parametrize(
    ("name", "fused"), [("multiply_then_add", False), ("multiply_and_add", True)]
)
def test_only_a_kernel_that_may_fuse_does(backend, compile_kernels, kernels, name, fused):
    if backend.kind != "cuda":
        pytest.skip("only SASS is inspected")
    kernel, values = getattr(kernels, name), torch.ones(3)
    for each in compile_kernels.inspect(lambda: launch(kernel, Split(1, 1, 1), values=values)):
        assert ("FFMA" in each.sass) == fused


def test_leave_to_fuse_allows_nothing_else():
    found = inexact_instructions("fma.rn.f32 div.full.f32", "FFMA FFMA2", may_fuse=True)
    assert found == ("div.full.f32",)


@pytest.mark.parametrize(
    ("ptx", "sass", "found"),
    [
        ("mul.rn.f32x2 add.rn.f32x2", "FMUL2 FADD2", ()),
        ("mul.rn.f32x2 add.rn.f32x2", "FMUL2 FFMA2", ("FFMA2",)),
        ("mul.rn.f32x2 add.rn.f32x2", "FMUL FFMA", ("FFMA",)),
        ("fma.rn.f32 div.rn.f32", "FFMA", ("fma.rn.f32",)),
        ("div.rn.f32", "MUFU.RCP FFMA", ()),
        ("div.rn.f32 mul.rn.f32x2", "FFMA FFMA2", ("FFMA2",)),
    ],
)
def test_what_the_assembler_fused_is_found(ptx, sass, found):
    assert inexact_instructions(ptx, sass) == found
