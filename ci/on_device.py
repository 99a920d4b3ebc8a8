"""Runs the test suite and the benchmarks on real hardware, offline.

Uses the current Python, which needs torch, Triton, NumPy and pytest (and torch_npu for an NPU),
with CMake and a C++ compiler on PATH. The kernels are built into the source tree.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from .workspace import OPS, ROOT, TESTING, Package


def succeeds(source: Path, *module_and_arguments: str) -> bool:
    paths = os.pathsep.join([str(source), str(TESTING), *sys.path[1:]])
    command = [sys.executable, "-m", *module_and_arguments]
    return subprocess.call(command, cwd=ROOT, env={**os.environ, "PYTHONPATH": paths}) == 0


def passes(package: Package, device: str, results: Path) -> bool:
    build = ROOT / "build/cmake" / package.op
    subprocess.run(["cmake", "-S", package.folder, "-B", build], check=True)
    subprocess.run(["cmake", "--build", build, "--parallel"], check=True)
    subprocess.run(["cmake", "--install", build, "--prefix", package.source / "_lib"], check=True)

    source = package.folder / "src"
    tests = ["pytest", str(package.folder / "tests"), f"--backend={device}"]
    bench = ["driving_ops_testing.bench", str(package.folder), f"--device={device}"]
    return succeeds(source, *tests) and succeeds(source, *bench, f"--output={results}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=["cuda", "npu"])
    parser.add_argument("--op", action="append", choices=OPS, help="default: all of them")
    parser.add_argument("--output", type=Path, default=ROOT / "build/bench", help="for the JSON")
    options = parser.parse_args()
    results = options.output.resolve()
    shared = ["pytest", "ci/tests/accelerator", f"--backend={options.device}"]
    failed = [] if succeeds(TESTING.parent, *shared) else ["the shared kernels"]
    failed += [op for op in options.op or OPS if not passes(Package(op), options.device, results)]
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
