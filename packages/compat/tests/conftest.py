import os
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from textwrap import dedent

import pytest
import torch
from torch.utils._pytree import tree_leaves

from driving_ops import compat
from driving_ops_testing.backend import Backend
from driving_ops_testing.compare import without_tf32
from driving_ops_testing.scans import real_scans, simulated_scans


def pytest_configure(config):
    compat.install(cpu=config.getoption("backend") not in ("cuda", "npu"))


@pytest.fixture(autouse=True)
def _full_float32():
    with without_tf32():
        yield


def checkout(variable):
    return Path(os.environ.get(variable) or pytest.skip(f"{variable} is not set"))


@pytest.fixture(scope="session")
def copies(tmp_path_factory):
    """An importable folder. Checkouts are copied to it, since importing writes bytecode."""
    folder = tmp_path_factory.mktemp("checkouts")
    sys.path.append(str(folder))
    return folder


@pytest.fixture(scope="session")
def openpcdet(copies):
    """The checkout's folder, with `pcdet` importable and never built."""
    folder = checkout("DRIVING_OPS_OPENPCDET")
    built = shutil.ignore_patterns("*.so", "version.py")
    shutil.copytree(folder / "pcdet", copies / "pcdet", ignore=built)
    return folder


@pytest.fixture(scope="session")
def bevfusion(copies):
    """The `ops` package of mmdet3d's BEVFusion project, under its usual name."""
    name = "projects.BEVFusion.bevfusion.ops"
    folder, built = copies.joinpath(*name.split(".")), shutil.ignore_patterns("*.so")
    original = checkout("DRIVING_OPS_MMDET3D").joinpath(*name.split("."))
    shutil.copytree(original, folder, ignore=built)
    return import_module(name)


@pytest.fixture
def write(tmp_path):
    def file(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(dedent(text))

    return file


@pytest.fixture
def python(tmp_path):
    """Runs Python in the test's folder, where `site` is importable, and gives what it printed."""
    paths = [
        path for path in os.environ["PYTHONPATH"].split(os.pathsep) if Path(path).name != "startup"
    ]
    variables = {name: value for name, value in os.environ.items() if "COMPAT" not in name}
    variables["PYTHONPATH"] = os.pathsep.join([str(tmp_path / "site"), *paths])

    def run(*arguments, status=0):
        command = [sys.executable, *(dedent(str(argument)) for argument in arguments)]
        done = subprocess.run(
            command, cwd=tmp_path, env=variables, capture_output=True, text=True, timeout=300
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stderr if status else done.stdout

    return run


@pytest.fixture(params=[1, 0], ids=["filled", "empty"])
def some(request):
    """Scales a count, so that a test also runs on empty input."""
    return lambda count: count * request.param


@pytest.fixture
def agree(backend):
    """Asserts that a call and a definition give the same dtypes, shapes, values and gradients."""

    def outcome(function, inputs):
        results = [torch.as_tensor(leaf) for leaf in tree_leaves(function(*inputs))]
        leaves = [x for x in inputs if isinstance(x, torch.Tensor) and x.requires_grad]
        for result in results:
            if result.requires_grad:
                weights = torch.arange(result.numel()).view(result.shape).sin()
                result.backward(weights.to(result), retain_graph=True)
        return results, [leaf.grad for leaf in leaves]

    def check(call, definition, *inputs, atol=1e-5):
        actual = outcome(call, backend.put(list(inputs)))
        expected = outcome(definition, Backend("cpu").put(list(inputs)))
        torch.testing.assert_close(actual, expected, atol=atol, rtol=1e-5, check_device=False)

    return check


@pytest.fixture(scope="session")
def scan():
    """For tests too slow to run on both kinds of `scans`."""
    return real_scans() or simulated_scans()


@pytest.fixture
def two_threads():
    torch.set_num_threads(2)  # the plugin restores the count after each test
