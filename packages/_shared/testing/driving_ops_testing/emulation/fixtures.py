"""Fixtures that look into an emulated backend. On any other, they skip the test."""

import functools
import multiprocessing
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from typing import Any, NamedTuple

import pytest
import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

from ..backend import Backend
from ..chips import CHIPS, CHIPS_BY_NAME
from ..compilers import newer_front_end
from ..compilers.variants import prepare_process
from .kernel_compiler import KernelCompiler
from .state import STATE, DeviceLog
from .torch_calls import on_device

_UNLIKE_CHIPS = ("Ascend910B1", "Ascend950PR_9599", "sm_90", "sm_100")


class HostCalls(NamedTuple):
    """The names of the launches and torch calls in each pass. Views and allocations are free."""

    forward: list[str]
    backward: list[str]

    def assert_within(self, forward: int, backward: int = 0) -> None:
        assert self.forward, "the call reached no op"
        assert len(self.forward) <= forward, f"over {forward} calls forward: {self.forward}"
        assert len(self.backward) <= backward, f"over {backward} calls backward: {self.backward}"


@pytest.fixture(scope="session")
def emulated(backend: Backend) -> None:
    if not backend.emulated:
        pytest.skip("needs a backend that stands in for an accelerator")


@pytest.fixture(scope="session")
def compiler_process(emulated: None, backend: Backend) -> Iterator[Executor]:
    """For a `KernelCompiler`."""
    prepare = (
        newer_front_end.prepare_process
        if backend.kind == "npu"
        else functools.partial(prepare_process, backend.kind)
    )
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), prepare) as process:
        yield process


@pytest.fixture(scope="session")
def compile_kernels(
    compiler_process: Executor, backend: Backend, pytestconfig: pytest.Config
) -> KernelCompiler:
    """For the chip that --chip names, for all with --full, and otherwise for two unlike ones."""
    chips = [chip for chip in CHIPS if chip.kind == backend.kind]
    if named := pytestconfig.getoption("chip"):
        chips = [CHIPS_BY_NAME[named]]
    elif not pytestconfig.getoption("full"):
        chips = [chip for chip in chips if chip.name in _UNLIKE_CHIPS]
    return KernelCompiler(chips, compiler_process)


@pytest.fixture
def device_log(emulated: None) -> Iterator[DeviceLog]:
    """The launches and host synchronisations of this test's ops."""
    log = DeviceLog()
    with STATE.changed(log=log):
        yield log


@pytest.fixture
def device_calls(emulated: None) -> Iterator[None]:
    """Treats the whole test as an op's implementation, for code that is called directly."""
    with on_device():
        yield


@pytest.fixture
def host_calls(emulated: None) -> Callable[..., HostCalls]:
    """`host_calls(call, *inputs)`: what the ops issue for `call(*inputs)` and for its gradients."""

    def needing_gradients(tree: Any) -> list[Tensor]:
        return [leaf for leaf in tree_leaves(tree) if getattr(leaf, "requires_grad", False)]

    def count(call: Callable[..., Any], *inputs: Any) -> HostCalls:
        calls = HostCalls([], [])
        with STATE.changed(issued=calls.forward):
            results = needing_gradients(call(*inputs))
        if results:
            weights = [torch.ones_like(result) for result in results]
            with STATE.changed(issued=calls.backward):
                torch.autograd.grad(results, needing_gradients(inputs), weights)
        return calls

    return count


@pytest.fixture(autouse=True)
def _note_full_size(request: pytest.FixtureRequest) -> Iterator[None]:
    with STATE.changed(full_size=bool(request.node.get_closest_marker("full_size"))):
        yield
