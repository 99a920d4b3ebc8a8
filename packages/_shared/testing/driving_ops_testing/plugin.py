"""The pytest plugin that runs one suite on any backend."""

from collections.abc import Iterator
from importlib import import_module
from importlib.util import find_spec

import pytest
import torch

from . import emulation
from .backend import BACKENDS, Backend
from .emulation import fixtures, instructions
from .scans import Scans, real_scans, simulated_scans

pytest.register_assert_rewrite("driving_ops_testing.conformance")

_MARKERS = {
    "large": "needs gigabytes; runs with --full",
    "slow": "takes many seconds; runs with --full",
    "full_size": "too many elements for an interpreter",
    "repetitive": "runs large inputs again and again, which shows nothing new on a simulator",
    "cpu_only": "is about the C++ kernels",
    "accelerator_only": "is about the Triton kernels",
    "rare_kernel": "reaches a kernel that no conformance sample does, so device sanitizers run it",
    "integration": "drives torch.compile, an exporter, an example or a subprocess",
    "memory": "measures or caps the process's memory, which instrumented runs disturb",
    "heavy": "gives the C++ kernels work that would take sanitizers and qemu minutes",
    "inductor": "runs torch.compile's code generator, which needs a C++ compiler",
    "kernel_compile": "compiles the Triton kernels for the chips that the backend stands in for",
}


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--backend", choices=BACKENDS, default="cpu")
    parser.addoption("--full", action="store_true", help="also run the large and slow tests")
    emulation.add_options(parser)


def pytest_configure(config: pytest.Config) -> None:
    for marker, meaning in _MARKERS.items():
        config.addinivalue_line("markers", f"{marker}: {meaning}")
    chosen = _backend(config)
    config.pluginmanager.register(fixtures, "driving_ops_emulation")
    config.pluginmanager.register(instructions, "driving_ops_instructions")
    config.pluginmanager.import_plugin("driving_ops_testing.models")
    if chosen.emulated:
        emulation.install(config, chosen)
    elif chosen.kind == "npu":
        import_module("torch_npu")
    if find_spec("hypothesis"):
        _seed_hypothesis(
            (6 if chosen.interpreted else 40) * (10 if config.getoption("full") else 1)
        )


def _seed_hypothesis(examples: int) -> None:
    """An offline machine may lack Hypothesis; the tests that use it are then skipped."""
    from hypothesis import HealthCheck, settings

    settings.register_profile(
        "seeded",
        derandomize=True,
        database=None,
        deadline=None,
        max_examples=examples,
        suppress_health_check=list(HealthCheck),
    )
    settings.load_profile("seeded")


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    chosen = _backend(config)
    excluded = {"cpu_only", "memory"} if chosen.accelerated else {"accelerator_only"}
    excluded |= {"large", "integration"} if chosen.emulated else {"kernel_compile"}
    excluded |= {"full_size"} if chosen.interpreted else set()
    excluded |= {"repetitive"} if chosen.name == "npu-simulated" else set()
    excluded |= set() if config.getoption("full") else {"large", "slow"}
    dropped = {item for item in items if excluded & {mark.name for mark in item.iter_markers()}}
    config.hook.pytest_deselected(items=list(dropped))
    items[:] = [item for item in items if item not in dropped]


def _backend(config: pytest.Config) -> Backend:
    return Backend(config.getoption("backend"))


@pytest.fixture(scope="session")
def backend(pytestconfig: pytest.Config) -> Backend:
    return _backend(pytestconfig)


@pytest.fixture(params=["float32", "float16", "bfloat16", "float64"])
def dtype(request: pytest.FixtureRequest, backend: Backend) -> torch.dtype:
    """Every feature dtype that the backend has."""
    if request.param == "float64" and backend.kind == "npu":
        pytest.skip("an NPU has no float64")
    chosen: torch.dtype = getattr(torch, request.param)
    return chosen


@pytest.fixture(scope="session", params=["simulated", "real"])
def scans(request: pytest.FixtureRequest) -> Scans:
    found = simulated_scans() if request.param == "simulated" else real_scans()
    return found or pytest.skip("DRIVING_OPS_DATA is not set")


@pytest.fixture(autouse=True)
def _seeded() -> Iterator[None]:
    threads = torch.get_num_threads()
    torch.manual_seed(0)
    yield
    torch.set_num_threads(threads)
