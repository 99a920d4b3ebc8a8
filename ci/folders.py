"""Folders that are filled once, however many runs of nox want them at the same time."""

import fcntl
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from .workspace import ROOT

STATE = ROOT / ".nox"


@contextmanager
def exclusive(path: Path) -> Iterator[None]:
    """Waits for any other process that has named this path. Nothing need exist there."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with _beside(path, "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def up_to_date(folder: Path, fingerprint: str, make: Callable[[], object]) -> Path:
    """`folder`, which `make` fills anew if the fingerprint is not the one it was made with."""
    stamp = _beside(folder, "stamp")
    with exclusive(folder):
        if not (folder.exists() and stamp.exists() and stamp.read_text() == fingerprint):
            stamp.unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
            make()
            stamp.write_text(fingerprint)
    return folder


def _beside(path: Path, suffix: str) -> Path:
    return path.with_name(f".{path.name}.{suffix}")
