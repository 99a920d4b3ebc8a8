"""Carries the choices of `install` to new interpreters, which run startup/sitecustomize.py."""

import os
from collections.abc import Iterable
from pathlib import Path

_STARTUP = str(Path(__file__).with_name("startup"))
_VARIABLE = "_DRIVING_OPS_COMPAT"


def choices() -> set[str]:
    """The libraries and the device chosen so far, by this process or its ancestors."""
    return set(os.environ.get(_VARIABLE, "").split())


def pass_on(chosen: Iterable[str]) -> None:
    os.environ[_VARIABLE] = " ".join(sorted(choices().union(chosen)))
    paths = os.environ["PYTHONPATH"].split(os.pathsep) if os.environ.get("PYTHONPATH") else []
    # Only the first sitecustomize on the path runs.
    os.environ["PYTHONPATH"] = os.pathsep.join([_STARTUP, *(p for p in paths if p != _STARTUP)])
