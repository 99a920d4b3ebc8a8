"""Benchmarks one package. Uses the samples in DRIVING_OPS_DATA if set, else the simulation."""

import argparse
import json
import platform
import re
import sys
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

import torch

from ..backend import Backend
from ..scans import real_scans, simulated_scans
from . import measure, table


def _hardware(device: torch.device) -> str:
    if device.type != "cpu":
        return str(torch.get_device_module(device).get_device_name())
    names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{(names or [platform.machine()])[0]}, {torch.backends.cpu.get_cpu_capability()}"


def _shown(columns: table.Columns, rows: Iterator[measure.Row]) -> list[measure.Row]:
    """Collects the rows, printing each as it is measured."""
    kept: list[measure.Row] = []

    def keeping() -> Iterator[measure.Row]:
        for row in rows:
            kept.append(row)
            yield row

    print()
    for line in table.lines(columns, keeping()):
        print(line, flush=True)
    return kept


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("package", type=Path, help="the package's folder")
    parser.add_argument("--device", choices=["cpu", "cuda", "npu"], default="cpu")
    parser.add_argument("--threads", type=int, nargs="+", help="default: 1 and 2 on CPU")
    parser.add_argument("--only", default="", help="the cases whose name holds this text")
    parser.add_argument("--no-growth", action="store_true", help="skip the 10x and awkward runs")
    parser.add_argument("--output", type=Path, default=Path("build/bench"), help="for the JSON")
    options = parser.parse_args()

    if options.device == "npu":
        import_module("torch_npu")
    sys.path.insert(0, str(options.package / "benchmarks"))
    cases = [case for case in import_module("cases").CASES if options.only in case.name]
    backend, scans = Backend(options.device), real_scans() or simulated_scans()
    threads = options.threads or ([2] if backend.accelerated else [1, 2])
    setting = {
        "hardware": _hardware(backend.device),
        "torch": torch.__version__,
        "data": scans.name,
    }
    print(", ".join(f"{key}: {value}" for key, value in setting.items()))

    speeds = (row for case in cases for row in measure.speed(case, scans, backend, threads))
    growths = (measure.growth(case, scans, backend) for case in cases)
    awkward = (row for case in cases for row in measure.awkward(case, scans, backend))
    results = {
        **setting,
        "speed": _shown(table.SPEED, speeds),
        "growth": [] if options.no_growth else _shown(table.GROWTH, growths),
        "awkward": [] if options.no_growth else _shown(table.AWKWARD, awkward),
    }
    options.output.mkdir(parents=True, exist_ok=True)
    path = options.output / f"{options.package.resolve().name}-{options.device}.json"
    path.write_text(json.dumps(results, indent=1))
    print(f"\nSaved {path}")


main()
