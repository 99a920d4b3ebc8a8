"""Fixtures that hold a model-sized call on an accelerator to the CPU kernels' results."""

from collections.abc import Callable
from typing import Any

import pytest
import torch
from torch import Tensor

from .backend import Backend
from .calls import step, tensors_in
from .chips import CHIPS
from .compare import without_tf32
from .compilers.ascend import RELEASES
from .emulation.kernel_compiler import KernelCompiler
from .emulation.state import STATE, DeviceLog
from .scans import Scans, real_scans, simulated_scans

# Of a result's largest value: what adding some thousand float32 terms in another order can cost.
_REORDERING = 1e-5


@pytest.fixture(scope="session")
def model_scans() -> Scans:
    """The real samples if DRIVING_OPS_DATA names them, and otherwise the simulation."""
    return real_scans() or simulated_scans()


@pytest.fixture
def assert_as_on_cpu(backend: Backend, request: pytest.FixtureRequest) -> Callable[..., None]:
    """`assert_as_on_cpu(call, *inputs)`, forward and backward, for inputs on the CPU.

    On npu-simulated it also compiles for every chip and release, or for the chip that --chip names.
    """

    def check(call: Callable[..., Any], *inputs: Any) -> None:
        with STATE.changed(cpu_kernels=True):
            expected = step(call, inputs)
        log = DeviceLog()
        with STATE.changed(log=log), without_tf32():
            _assert_same(step(call, backend.put(inputs)), expected)
        if backend.name != "npu-simulated" or STATE.release != RELEASES[-1]:
            return
        named = request.config.getoption("chip")
        chips = [chip for chip in CHIPS if chip.kind == "npu" and named in (None, chip.name)]
        compiler = KernelCompiler(chips, request.getfixturevalue("compiler_process"))
        compiler.replay(lambda: step(call, inputs), log)

    return check


def _assert_same(actual: Any, expected: Any) -> None:
    pairs = list(zip(tensors_in(actual), tensors_in(expected), strict=True))
    assert any(theirs.any() for _, theirs in pairs), "nothing to compare"
    for mine, theirs in pairs:
        _assert_same_tensor(mine.detach().cpu(), theirs.detach())


def _assert_same_tensor(mine: Tensor, theirs: Tensor) -> None:
    if mine.dtype == theirs.dtype and torch.equal(mine, theirs):
        return
    slack = rounding = 0.0
    if theirs.is_floating_point():
        slack = _REORDERING * theirs.nan_to_num(0, 0, 0).abs().max().item()
        rounding = torch.finfo(theirs.dtype).eps
    torch.testing.assert_close(mine, theirs, rtol=rounding, atol=slack, equal_nan=True)
