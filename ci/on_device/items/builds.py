"""Compiles what the other items need."""

import os
import subprocess

import pytest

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


def lack_sanitizer() -> None:
    pytest.skip("no sanitizer ran: PATH lacks compute-sanitizer (CUDA) or mssanitizer (Ascend)")
