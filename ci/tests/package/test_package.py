"""What every package promises, checked on those that are installed."""

import ctypes
import json
import re
import subprocess
import sys
from importlib import import_module, metadata
from pathlib import Path

import torch

from ci.workspace import OPS, ROOT
from driving_ops_testing.documents import run_python_blocks
from driving_ops_testing.signatures import incompatibilities, public_api


def test_readme_code_runs(package, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run_python_blocks(package.folder / "README.md") > 0


def test_readme_covers_every_public_name(package):
    readme = (package.folder / "README.md").read_text()
    assert [name for name in import_module(package.module).__all__ if name not in readme] == []


def test_public_signatures_are_kept(package):
    recorded = json.loads((package.folder / "api.json").read_text())
    current = public_api(package.module)
    assert incompatibilities(recorded, current) == []
    assert current == recorded, f"record the additions: ci/nox -s 'signatures({package.op})'"


def test_metadata(package):
    distribution = metadata.distribution(f"driving-ops-{package.op}")
    assert distribution.version == import_module(package.module).__version__
    assert [need for need in distribution.requires if "extra" not in need] == ["torch>=2.6"]
    platform = "manylinux" if package.op in OPS else "any"
    assert f"Tag: py3-none-{platform}" in distribution.read_text("WHEEL")
    assert distribution.read_text("licenses/LICENSE") == (ROOT / "LICENSE").read_text()
    files = {str(path) for path in distribution.files}
    assert package.module.replace(".", "/") + "/py.typed" in files
    assert "driving_ops/__init__.py" not in files


def test_kernels_link_neither_torch_nor_openmp(op_package):
    libraries = list(Path(import_module(op_package.module).__path__[0], "_lib").glob("*.so"))
    assert libraries
    for library in libraries:
        linked = subprocess.check_output(["ldd", library], text=True)
        names = [line.split()[0] for line in linked.splitlines()]
        assert not [name for name in names if any(w in name for w in ("torch", "omp", "python"))]
        assert not hasattr(ctypes.CDLL(str(library)), "GOMP_parallel")


def test_import_needs_only_torch(package):
    script = f"""
import sys
sys.modules["numpy"] = None
import torch
before = set(sys.modules)
import {package.module}
print(*sorted({{name.partition(".")[0] for name in set(sys.modules) - before}}))
"""
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert set(loaded) - sys.stdlib_module_names <= {"driving_ops", "torch"}


def test_every_op_has_every_backend(op_package):
    ops = [name for name in public_api(op_package.module) if "::" in name]
    assert ops
    for op in ops:
        for key in ("CPU", "CUDA", "PrivateUse1", "Meta"):
            assert torch._C._dispatch_has_kernel_for_dispatch_key(op, key), (op, key)


def test_benchmarks_agree_with_their_plain_forms_on_tiny_inputs(op_package):
    # In a process of its own, as every package has a module called `cases`.
    script = """
import cases, torch
from driving_ops_testing.bench.passes import differing_share
torch.manual_seed(0)
for case in cases.CASES:
    inputs = case.tiny()
    for name, plain in case.plain.items():
        assert differing_share(case.ours(*inputs), plain(*inputs)) == 0, (case.name, name)
"""
    subprocess.run([sys.executable, "-c", script], cwd=op_package.folder / "benchmarks", check=True)


def test_benchmarks_start_without_the_test_requirements(op_package):
    script = """
import runpy, sys
sys.modules["pytest"] = sys.modules["hypothesis"] = None
import cases
runpy.run_module("driving_ops_testing.bench", run_name="__main__")
"""
    command = [sys.executable, "-c", script, "--help"]
    subprocess.run(command, cwd=op_package.folder / "benchmarks", check=True)


def test_conformance_samples_cover_every_public_name(op_package):
    # In a process of its own, as every package's tests have a module called `samples`.
    script = """
import json, samples
names = [sample.name for sample in samples.SAMPLES]
print(json.dumps([names, list(getattr(samples, "WITHOUT_SAMPLE", []))]))
"""
    printed = subprocess.check_output(
        [sys.executable, "-c", script], cwd=op_package.folder / "tests"
    )
    names, excused = json.loads(printed)
    covered = set(re.findall(r"\w+", " ".join(names)))
    assert set(import_module(op_package.module).__all__) - covered == set(excused)
