"""The pytest plugin of a worker: runs what is left of its job, and saves each outcome at once."""

import os
import pickle
from collections.abc import Generator
from pathlib import Path
from time import monotonic
from typing import Any

import pytest
import torch

from driving_ops_testing.backend import Backend

from .journal import Journal, Record
from .settings import DEVICE_LOST, FINISHED, OUT_OF_TIME, Assignment


def pytest_configure(config: pytest.Config) -> None:
    assignment = pickle.loads(Path(os.environ["DRIVING_OPS_ASSIGNMENT"]).read_bytes())
    config.pluginmanager.register(_Progress(assignment, Backend(config.getoption("backend"))))


class _Progress:
    def __init__(self, assignment: Assignment, backend: Backend) -> None:
        self._assignment, self._job, self._backend = assignment, assignment.job, backend
        self._journal = Journal(assignment.journal)
        self._reports: list[pytest.TestReport] = []

    @pytest.fixture(scope="session")
    def warming_up(self) -> bool:
        return self._job.warms_up

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            record = self._record(f"({report.nodeid})", report.outcome, detail=_reason(report))
            self._journal.add([record])

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        device_works(self._backend)  # a sanitizer objects to a process that never uses the device
        items, ending = self._left(session.items), FINISHED
        for item, following in zip(items, [*items[1:], None], strict=False):
            if monotonic() > self._assignment.stop_at:
                ending = OUT_OF_TIME
                break
            self._assignment.status.write_text(item.nodeid)
            self._reports.clear()
            item.ihook.pytest_runtest_protocol(item=item, nextitem=following)
            outcome = self._save(item)
            if outcome == "failed" and not device_works(self._backend):
                ending = DEVICE_LOST
                break
        self._assignment.status.write_text(ending)
        return True

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Generator[None, None, None]:
        # Looked up first, since a test may hide the modules that this needs.
        device_module = torch.get_device_module(self._backend.device)
        yield
        device_module.synchronize()  # a kernel's fault would otherwise surface in a later test

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._reports.append(report)

    def _left(self, items: list[pytest.Item]) -> list[pytest.Item]:
        """Earlier failures go last, so that one that hangs cannot use up every run's time."""
        known, mine = self._journal.of(self._job), items[self._job.shard :: self._job.shards]
        new = [self._record(item.nodeid, "pending") for item in mine if item.nodeid not in known]
        self._journal.add(new)
        known |= {record.test: record for record in new}
        left = [i for i in mine if known[i.nodeid].again or known[i.nodeid].outcome == "pending"]
        return sorted(left, key=lambda item: known[item.nodeid].outcome == "failed")

    def _save(self, item: pytest.Item) -> str:
        worst = min(self._reports, key=lambda report: (not report.failed, not report.skipped))
        outcome = "unconfirmed" if worst.passed and self._job.sanitizer else worst.outcome
        if worst.failed or not self._job.warms_up:
            record = self._record(
                item.nodeid,
                outcome,
                seconds=round(sum(report.duration for report in self._reports), 2),
                detail=_reason(worst),
                figures=[value for name, value in item.user_properties if name == "figures"],
            )
            self._journal.add([record])
        return outcome

    def _record(self, test: str, outcome: str, **rest: Any) -> Record:
        job, source = self._job, self._assignment.source
        return Record(job.package, job.group, test, outcome, source, self._assignment.name, **rest)


def device_works(backend: Backend) -> bool:
    """A bad address, or a graph capture that failed, spoils the rest of a process."""
    try:
        torch.rand(1, device=backend.device).item()
    except RuntimeError:
        return False
    return True


def _reason(report: pytest.TestReport | pytest.CollectReport) -> str:
    return report.longrepr[2] if isinstance(report.longrepr, tuple) else report.longreprtext
