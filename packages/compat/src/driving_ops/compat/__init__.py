"""Runs unedited code written for mmcv, OpenPCDet or DrivingSDK on the driving-ops packages."""

import os
from pathlib import Path

from . import hooks

__all__ = ["install"]
__version__ = "0.1.0"

# For each library: its modules in `adapters`, and the imports that make each one load.
_LIBRARIES = {
    "mmcv": {
        "mmcv": r"(mmcv|mmdet3d)\..+",
        "bevfusion": r"(?i).*bevfusion.*\.(bev_pool|voxel)\..+",
    },
    "pcdet": {"pcdet": r"pcdet\..+"},
    "mx_driving": {"mx_driving": r"mx_driving(\..+)?"},
}
_CPU = {"cpu": r"torch|spconv\.pytorch\.ops"}

_STARTUP = str(Path(__file__).with_name("startup"))
_VARIABLE = "_DRIVING_OPS_COMPAT"


def install(*libraries: str, cpu: bool = False) -> None:
    """Makes code written for `libraries` run on these packages, here and in child processes.

    The libraries are "mmcv" (with mmdet and mmdet3d), "pcdet" and "mx_driving"; naming none means
    all. Each is adapted when it is imported, or now if it already was. Its calls keep their own
    signatures and conventions. Ops that we lack stay with the library's binary, and raise
    `NotImplementedError` if that is absent. Repeating a call changes nothing.

    With `cpu`, `.cuda()` calls and CUDA tensor types mean the CPU.
    """
    for library in libraries:
        if not isinstance(library, str) or library not in _LIBRARIES:
            raise ValueError(f"libraries must be among {list(_LIBRARIES)}, got {library!r}")
    chosen = libraries or tuple(_LIBRARIES)
    for adapters in [_LIBRARIES[library] for library in chosen] + [_CPU] * bool(cpu):
        for adapter, imports in adapters.items():
            hooks.watch(imports, adapter)
    _pass_to_children({*chosen, "cpu"} if cpu else {*chosen})


def _pass_to_children(choices: set[str]) -> None:
    """A spawned worker or rank is a new interpreter, which runs startup/sitecustomize.py."""
    os.environ[_VARIABLE] = " ".join(sorted(choices.union(os.environ.get(_VARIABLE, "").split())))
    paths = os.environ["PYTHONPATH"].split(os.pathsep) if os.environ.get("PYTHONPATH") else []
    if _STARTUP not in paths:
        os.environ["PYTHONPATH"] = os.pathsep.join([_STARTUP, *paths])


def _install_as_parent_did() -> None:
    choices = set(os.environ.get(_VARIABLE, "").split())
    if choices:
        install(*choices - {"cpu"}, cpu="cpu" in choices)
