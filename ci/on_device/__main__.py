"""Tests and times the kernels on this machine's accelerator, offline, and saves a report.

Uses the current Python, which needs torch, Triton, NumPy and pytest (and torch_npu for an NPU),
with CMake and a C++ compiler on PATH. Run it again to go on with whatever has not passed.
"""

import argparse
import os
import signal
import sys
from pathlib import Path
from time import monotonic

from ..workspace import ROOT
from . import machine, report, stages
from .journal import Journal
from .pool import Pool
from .settings import KERNEL_OPS, Settings

_REHEARSALS = ("cpu", "cuda-interpreter", "npu-simulated", "npu-rewritten")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m ci.on_device", description=__doc__)
    add = parser.add_argument
    add("device", choices=["cuda", "npu", *_REHEARSALS], help="the last four are rehearsals")
    add("--op", action="append", choices=KERNEL_OPS, help="default: all of them")
    add("--output", type=Path, help="the folder to send back; default: build/on_device/DEVICE")
    add("--stage", action="append", choices=stages.STAGES, help="default: all of them")
    add("--only", default="", metavar="WORDS", help="the tests and cases that pytest's -k picks")
    add("--minutes", type=float, default=7.5, help="each stage's deadline; default: 7.5")
    add("--workers", type=int, help="default: as many as the cores and the device's memory allow")
    add("--installed", action="store_true", help="use the installed packages; build nothing")
    return parser


def main() -> None:
    started, parser = monotonic(), _parser()
    options = parser.parse_args()
    for name in ("minutes", "workers"):
        if (value := getattr(options, name)) is not None and value <= 0:
            parser.error(f"--{name} must be positive, got {value}")
    # Leaving by an exception stops the workers and writes the report.
    for stop in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, lambda number, _: sys.exit(128 + number))
    # Some hundred processes start. Where torch came without bytecode, each would compile it anew.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ.setdefault("PYTHONPYCACHEPREFIX", str(ROOT / "build/pycache"))
    if data := os.environ.get("DRIVING_OPS_DATA"):
        os.environ["DRIVING_OPS_DATA"] = os.path.abspath(data)

    output = (options.output or ROOT / "build/on_device" / options.device).resolve()
    found = machine.register(options.device, output)
    settings = Settings(
        backend=options.device,
        ops=options.op or KERNEL_OPS,
        with_shared=not options.op,
        only=options.only,
        workers=options.workers or machine.workers(found),
        installed=options.installed,
    )

    journals = []
    preparation = stages.preparation(settings)
    for name in options.stage or stages.STAGES:
        print(f"==== {name}", flush=True)
        journal, phases = Journal(output / f"{name}.jsonl"), stages.STAGES[name](settings)
        pool = Pool(settings, journal, started + 60 * options.minutes, lambda: report.save(output))
        pool.run([*preparation, *phases])
        journals.append(journal)
        preparation, started = [], monotonic()

    records = [
        record
        for journal in journals
        for record in journal.read()
        if settings.with_shared or record.package in settings.ops
    ]
    print("", *report.overview(records), "", report.verdict(records), sep="\n")
    print(f"Read {output / 'report.md'}, and send back its whole folder.")
    sys.exit(any(record.outcome == "failed" or record.is_left for record in records))


if __name__ == "__main__":
    main()
