"""What the shared runtime promises, shown on one package."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from ci.workspace import ROOT
from driving_ops.voxelize import dynamic_voxelize
from driving_ops_testing.conformance.errors import assert_deliberate

GRID = [1, 1, 1], [0, 0, 0, 4, 4, 4]


@pytest.mark.parametrize("capability", [None, "avx2", "default"])
def test_kernels_use_torchs_threads_and_the_widest_build(capability):
    flags = Path("/proc/cpuinfo").read_text().split()
    if capability == "avx2" and "avx2" not in flags:
        pytest.skip("this processor has no AVX2")
    widest = "avx512" if "avx512vl" in flags else "avx2" if "avx2" in flags else "baseline"
    script = f"""
import os, re, torch
from driving_ops.voxelize import dynamic_voxelize
torch.set_num_threads(1)
points = torch.zeros(1_000_000, 3)
torch.set_num_threads(3)
before = len(os.listdir("/proc/self/task"))
dynamic_voxelize(points, *{GRID})
print(len(os.listdir("/proc/self/task")) - before)
print(*set(re.findall(r"_lib/kernels_(.*).so", open("/proc/self/maps").read())))
"""
    variables = {**os.environ, "ATEN_CPU_CAPABILITY": capability}
    variables = {name: value for name, value in variables.items() if value is not None}
    printed = subprocess.check_output([sys.executable, "-c", script], env=variables, text=True)
    assert printed.split() == [
        "2",
        {None: widest, "avx2": "avx2", "default": "baseline"}[capability],
    ]


def test_private_torch_names_stand_in_one_file():
    private = re.compile(r"\b((torch|forward_ad|pytree)(\.\w+)*(\.| import .*\b)_[a-zA-Z]|_dynamo)")
    shipped = [*ROOT.glob("packages/_shared/runtime/**/*.py"), *ROOT.glob("packages/*/src/**/*.py")]
    users = {path.name for path in shipped if private.search(path.read_text())}
    assert users == {"torch_internals.py"}


def test_lazy_negation_is_resolved():
    points = torch.complex(torch.zeros(1, 3), torch.full((1, 3), -2.5)).conj().imag
    assert points.is_neg()
    assert dynamic_voxelize(points, *GRID).tolist() == [[2, 2, 2]]


def test_vmap():
    assert torch.vmap(lambda x: dynamic_voxelize(x, *GRID))(torch.ones(2, 1, 3)).shape == (2, 1, 3)


@pytest.mark.parametrize("base", [TorchDispatchMode, TorchFunctionMode])
def test_modes_see_the_op(base):
    seen = []

    def record(self, func, types, args=(), kwargs=None):
        seen.append(func)
        return func(*args, **(kwargs or {}))

    hook = "__torch_dispatch__" if base is TorchDispatchMode else "__torch_function__"
    with type("Recorder", (base,), {hook: record})():
        dynamic_voxelize(torch.ones(1, 3), *GRID)
    assert torch.ops.driving_ops.dynamic_voxelize.default in seen


def test_execution_traces_see_the_op(tmp_path):
    observer = torch.profiler.ExecutionTraceObserver().register_callback(str(tmp_path / "trace"))
    observer.start()
    dynamic_voxelize(torch.ones(1, 3), *GRID)
    observer.unregister_callback()
    assert "driving_ops::dynamic_voxelize" in (tmp_path / "trace").read_text()


def test_the_hostile_input_tests_reject_an_accidental_error(monkeypatch):
    with pytest.raises(ValueError, match="points must") as deliberate:
        dynamic_voxelize(torch.ones(3), *GRID)
    assert_deliberate(deliberate.value)
    monkeypatch.setattr("driving_ops.voxelize.arguments.check_points", lambda name, points: None)
    with pytest.raises(IndexError) as accident:
        dynamic_voxelize(torch.ones(3), *GRID)
    with pytest.raises(AssertionError, match="accidental"):
        assert_deliberate(accident.value)


@pytest.mark.parametrize("first", ["cells('float32')", "torch.ones(2**22).sum()"])
def test_ops_run_in_a_forked_pool_after_threads_have_started(first):
    script = f"""
import multiprocessing, numpy, torch
from driving_ops.voxelize import dynamic_voxelize
def cells(dtype, threads=None):
    if threads:
        torch.set_num_threads(threads)
    points = torch.from_numpy(numpy.ones((2**20, 3), dtype))
    return dynamic_voxelize(points, *{GRID})[-1].tolist()
torch.set_num_threads(2)
{first}
with multiprocessing.get_context("fork").Pool(1) as pool:
    # float64 also goes through torch's own kernels.
    for arguments in [("float64",), ("float32", 2)]:
        print(pool.apply_async(cells, arguments).get(timeout=60))
print(torch.get_num_threads())
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.splitlines() == ["[1, 1, 1]", "[1, 1, 1]", "2"]
