"""One pytest process, as the pool sees it."""

import os
import pickle
import re
import signal
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from time import monotonic, time

from ..workspace import ROOT, TESTING, Package
from .journal import Journal, Record
from .settings import DEVICE_LOST, FINISHED, OUT_OF_TIME, Assignment, Settings

_PYTEST = ("-q", "--tb=short", "--continue-on-collection-errors", "-pno:cacheprovider")


class Worker:
    def __init__(self, assignment: Assignment, settings: Settings, threads: int) -> None:
        self.job, self.started = assignment.job, monotonic()
        self._assignment, self._status = assignment, assignment.status
        self._log = self._status.with_suffix(".log")
        self._status.write_text("")
        self._status.with_suffix(".pickle").write_bytes(pickle.dumps(assignment))
        command = [
            *(self.job.sanitizer.command if self.job.sanitizer else ()),
            *(sys.executable, "-m", "pytest", "-pci.on_device.progress", *_PYTEST),
            *(f"--backend={settings.backend}", f"--basetemp={self._status}.temp"),
            *self.job.arguments,
        ]
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                command,
                cwd=ROOT,
                env=self._variables(settings, threads),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    @property
    def ended(self) -> bool:
        return self._process.poll() is not None

    @property
    def hung(self) -> bool:
        return time() - self._status.stat().st_mtime > self.job.patience

    def close(self, *, out_of_time: bool = False) -> bool:
        """Ends the process and saves what it could not. Returns whether to start the job again."""
        code = self._process.poll()
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)  # with the compilers that it started
        with suppress(subprocess.TimeoutExpired):  # a driver can hold on to a killed process
            self._process.wait(1)
        status, log = self._status.read_text(), self._log.read_text(errors="replace")
        in_order = status in (FINISHED, OUT_OF_TIME, DEVICE_LOST)
        again = status == DEVICE_LOST
        if not in_order and not (out_of_time and code is None):
            cause = f"Hung for {self.job.patience} s" if code is None else f"Exited with {code}"
            self._save(status or self.job.process, "failed", f"{cause}.\n{_last_words(log)}")
            again = bool(status)
        finding = self.job.sanitizer and re.search(self.job.sanitizer.finding, log, re.MULTILINE)
        if finding:
            test = f"(finding in {self.job.process[1:]}"
            self._save(test, "failed", log[finding.start() :][:1800])
        elif self.job.sanitizer and in_order and code is not None:
            self._confirm()
        if status == FINISHED:
            self._save(self.job.process, "passed")
        return again

    def _confirm(self) -> None:
        journal = Journal(self._assignment.journal)
        journal.add(
            replace(record, outcome="passed")
            for record in journal.of(self.job).values()
            if (record.outcome, record.process) == ("unconfirmed", self._assignment.name)
        )

    def _save(self, test: str, outcome: str, detail: str = "") -> None:
        job, source = self.job, self._assignment.source
        record = Record(job.package, job.group, test, outcome, source, detail=detail)
        Journal(self._assignment.journal).add([record])

    def _variables(self, settings: Settings, threads: int) -> dict[str, str]:
        folder = Package(self.job.package).folder
        source = [] if settings.installed else [folder / "src"]
        paths = [*source, folder / "benchmarks", TESTING, os.environ.get("PYTHONPATH", ROOT)]
        return {
            "MAX_JOBS": str(max(settings.workers // 3, 1)),  # compilers for each build
            "OMP_NUM_THREADS": str(threads),
            "TORCHINDUCTOR_COMPILE_THREADS": "1",
            **os.environ,
            **(self.job.sanitizer.variables if self.job.sanitizer else {}),
            "PYTHONPATH": os.pathsep.join(map(str, paths)),
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "DRIVING_OPS_ASSIGNMENT": str(self._status.with_suffix(".pickle")),
            "DRIVING_OPS_PACKAGE": self.job.package,
        }


def _last_words(log: str) -> str:
    """The start of Python's report of a crash, which has the innermost call, or the log's end."""
    _, crash, stack = log.partition("Fatal Python error")
    return (crash + stack)[:1800] or log[-1800:]
