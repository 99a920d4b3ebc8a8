import importlib
import sys
from pathlib import Path

import pytest

# Packages carry the shared layer as `_runtime`; here it is tested at its source, as `runtime`.
sys.path += [str(Path(__file__).parents[3] / "packages" / "_shared"), str(Path(__file__).parent)]


@pytest.fixture(autouse=True)
def _as_an_op(request, backend):
    """These tests call the shared layer directly, so no op turns the backend's checks on."""
    if backend.emulated:
        request.getfixturevalue("device_calls")


@pytest.fixture
def kernels():
    """Imported late, since the CPU backend has no Triton."""
    return importlib.import_module("example_kernels")
