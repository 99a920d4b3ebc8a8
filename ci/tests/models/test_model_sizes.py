"""Every case of the importable packages' benchmarks gives the CPU's results and gradients."""

import runpy
import sys

import pytest

from ci.workspace import OPS, Package
from driving_ops_testing.bench.case import Workload
from driving_ops_testing.emulation.state import STATE
from driving_ops_testing.installed import installed_modules

pytestmark = [pytest.mark.accelerator_only, pytest.mark.full_size]


def cases_of(package):
    folder = package.folder / "benchmarks"
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        cases = runpy.run_path(str(folder / "cases.py"))["CASES"]
    for sibling in folder.glob("*.py"):  # every package has modules of these names
        sys.modules.pop(sibling.stem, None)
    return cases


PACKAGES = [Package(op) for op in OPS if Package(op).module in installed_modules()]
CASES = [
    pytest.param(case, id=f"{package.op}: {case.name}")
    for package in PACKAGES
    for case in cases_of(package)
]


@pytest.mark.parametrize("case", CASES)
def test_as_on_cpu(assert_as_on_cpu, model_scans, case, backend, pytestconfig):
    is_simulated = backend.name == "npu-simulated"
    if case.slow_to_simulate and is_simulated and not pytestconfig.getoption("full"):
        pytest.skip("is simulated with --full")
    with STATE.changed(cpu_kernels=True):
        inputs = case.make(Workload(model_scans))
    assert_as_on_cpu(case.ours, *inputs)
