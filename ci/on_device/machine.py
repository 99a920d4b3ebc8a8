"""Describes the machine. Run as a module it prints that as JSON, so that torch stays out here."""

import json
import os
import platform
import subprocess
import sys
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

from ..workspace import ROOT

_PEERS = ("mmcv", "pcdet", "spconv", "mx_driving", "mx-driving")
_LIBRARIES = ("torch", "triton", "hypothesis", *_PEERS)
_MOST_WORKERS = 16
_DEVICE_BYTES_PER_WORKER = 4 << 30


def register(backend: str, output: Path) -> dict[str, Any]:
    """Adds this machine to those in the folder's machines.json, or exits with what is wrong."""
    path = output / "machines.json"
    known = json.loads(path.read_text()) if path.exists() else []
    if known and known[0]["backend"] != backend:
        sys.exit(f"--output must not hold another device's run, got {known[0]['backend']}'s")
    command = [sys.executable, "-m", __name__, backend]
    probe = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=300)
    if probe.returncode:
        sys.exit(f"This Python cannot use {backend}:\n{probe.stderr[-1500:]}")
    found: dict[str, Any] = json.loads(probe.stdout.splitlines()[-1])
    output.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(known if found in known else [*known, found], indent=1))
    return found


def workers(found: dict[str, Any]) -> int:
    fitting = found.get("device_bytes", sys.maxsize) // _DEVICE_BYTES_PER_WORKER
    return int(max(min(found["cores"], fitting, _MOST_WORKERS), 1))


def _describe(backend: str) -> dict[str, Any]:
    metadata.version("pytest")
    found: dict[str, Any] = {
        "backend": backend,
        "device": "none: a rehearsal on the CPU",
        "cores": len(os.sched_getaffinity(0)),
        "processor": platform.machine(),
        "python": platform.python_version(),
        "scans": "real" if os.environ.get("DRIVING_OPS_DATA") else "simulated",
    }
    if backend in ("cuda", "npu"):
        torch = import_module("torch")
        import_module("torch_npu" if backend == "npu" else "triton")
        properties = torch.get_device_module(backend).get_device_properties(0)
        found |= {"device": properties.name, "device_bytes": properties.total_memory}
    # Reversed, so that of two copies the one that Python imports has the last word.
    versions = {str(found.name): found.version for found in [*metadata.distributions()][::-1]}
    return found | {
        name: versions[name] for name in sorted(versions) if name.startswith(_LIBRARIES)
    }


if __name__ == "__main__":
    print(json.dumps(_describe(sys.argv[1])))
