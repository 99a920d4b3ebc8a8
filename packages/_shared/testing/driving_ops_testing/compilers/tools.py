"""Runs compilers, and keeps their output where any number of processes can share it."""

import hashlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

CACHE = Path(sys.prefix, "kernel-cache")


class CompileError(AssertionError):
    """A kernel variant that a compiler refuses, or turns into something that may be wrong."""


def run_tool(*command: str | Path, text: str = "") -> str:
    """What a compiler prints for the input `text`."""
    finished = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    if finished.returncode:
        raise CompileError(f"{Path(command[0]).name} failed:\n{finished.stderr[:2000]}")
    return finished.stdout


def cached(produce: Callable[[Path], object], *key: str) -> Path:
    """The file that `produce` writes at the path it is given, made once for each `key`.

    That path is in a scratch folder, which `produce` may use for other files too.
    """
    path = CACHE / hashlib.sha256("\0".join(key).encode()).hexdigest()[:32]
    if not path.exists():
        CACHE.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            produce(Path(scratch, "result"))
            os.replace(Path(scratch, "result"), path)
    return path
