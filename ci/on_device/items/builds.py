"""Compiles what the other items need."""

import os
import subprocess

import pytest

from driving_ops_testing.bench.checkouts import Extension
from driving_ops_testing.bench.incumbent import declared

from ...workspace import ROOT, Package


def build_cpu_kernels() -> None:
    """Into the source tree."""
    package = Package(os.environ["DRIVING_OPS_PACKAGE"])
    build = ROOT / "build/cmake" / package.op
    steps = [
        ["-S", str(package.folder), "-B", str(build)],
        ["--build", str(build), "--parallel", os.environ["MAX_JOBS"]],
        ["--install", str(build), "--prefix", str(package.source / "_lib")],
    ]
    for step in steps:
        done = subprocess.run(["cmake", *step], capture_output=True, text=True)
        if done.returncode:
            pytest.fail(done.stderr or done.stdout, pytrace=False)


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "extension" in metafunc.fixturenames:
        extensions = declared().extensions
        metafunc.parametrize("extension", extensions, ids=[each.name for each in extensions])


def build_peer(extension: Extension) -> None:
    try:
        extension.path()
    except ImportError as error:
        pytest.skip(str(error))
    extension.build()


def lack_sanitizer() -> None:
    pytest.skip("no sanitizer ran: PATH lacks compute-sanitizer (CUDA) or mssanitizer (Ascend)")
