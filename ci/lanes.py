"""Runs nox sessions side by side, since most of them keep only one core busy."""

import os
import shlex
import subprocess
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from time import monotonic

import nox

from .workspace import ROOT

Command = Sequence[str]

_MOST_LANES = 4  # a session can take several gigabytes


def nox_commands(sessions: Iterable[str], arguments: Sequence[str] = ()) -> list[Command]:
    passed_on = ["--", *arguments] if arguments else []
    return [["ci/nox", "-s", name, *passed_on] for name in sessions]


def side_by_side(session: nox.Session, commands: Sequence[Command]) -> None:
    """Starts them in order, so long ones belong first. Each prints when it ends."""
    with ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), _MOST_LANES)) as lanes:
        passed = list(lanes.map(_passes, commands))
    failed = [shlex.join(each) for each, ok in zip(commands, passed, strict=True) if not ok]
    if failed:
        session.error("\n".join(["these failed:", *failed]))


def _passes(command: Command) -> bool:
    started = monotonic()
    done = subprocess.run(
        command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    heading = f"==== {shlex.join(command)} ({monotonic() - started:.0f} s)"
    print(f"\n{heading}\n{done.stdout}", flush=True)
    return done.returncode == 0
