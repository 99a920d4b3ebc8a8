"""Runs compilers, and keeps their output where any number of processes can share it."""

import hashlib
import os
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from ..toolchains import CACHE

_OUTPUTS = CACHE / "kernels"


class CompileError(AssertionError):
    """A kernel variant that a compiler refuses, or turns into something that may be wrong."""


def run_tool(*command: str | Path, text: str = "") -> str:
    """What a compiler prints for the input `text`."""
    finished = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    if finished.returncode:
        raise CompileError(f"{Path(command[0]).name} failed:\n{finished.stderr[:2000]}")
    return finished.stdout


def digest(*texts: str) -> str:
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:32]


def cached(produce: Callable[[Path], object], *key: str) -> Path:
    """The file that `produce` writes at the path it is given, made once for each `key`.

    The key must hold all that decides the file: inputs, the tools' releases, and the code that runs
    them. The path is in a scratch folder, which `produce` may use for other files too.
    """
    path = _OUTPUTS / digest(*key)
    if not path.exists():
        _OUTPUTS.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=_OUTPUTS) as scratch:
            produce(Path(scratch, "result"))
            os.replace(Path(scratch, "result"), path)
    return path
