"""Runs a stage's jobs until they are done or its deadline comes."""

import tempfile
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from time import monotonic, sleep
from uuid import uuid4

from ..workspace import Package
from .journal import Journal
from .settings import Assignment, Job, Phase, Settings
from .worker import Worker

# Workers get this share of the time, up to these seconds, to finish their last item.
_GRACE_SHARE, _GRACE_SECONDS = 0.1, 15


@dataclass
class Pool:
    """`deadline` is on the clock of `time.monotonic`; `on_progress` is called after each job."""

    settings: Settings
    journal: Journal
    deadline: float
    on_progress: Callable[[], object]

    def run(self, phases: Sequence[Phase]) -> None:
        jobs = [job for phase in phases for job in phase.jobs]
        packages = {job.package for job in jobs}
        self._sources = {op: Package(op).fingerprint()[:10] for op in packages}
        left = self.deadline - monotonic()
        self._stop_at = self.deadline - min(_GRACE_SHARE * left, _GRACE_SECONDS)
        self.journal.resume(jobs, self._sources)
        try:
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
                for phase in phases:
                    self._run_phase(phase, Path(scratch))
        finally:
            self.journal.rewrite(self.journal.read())
            self.on_progress()

    def _run_phase(self, phase: Phase, scratch: Path) -> None:
        most = 1 if phase.alone else self.settings.workers
        waiting = deque(phase.jobs)
        running: list[Worker] = []
        try:
            while monotonic() < self.deadline:
                while waiting and len(running) < most and monotonic() < self._stop_at:
                    running.append(self._start(waiting.popleft(), phase, scratch))
                if not running:
                    break
                sleep(0.05)
                for worker in [worker for worker in running if worker.ended or worker.hung]:
                    running.remove(worker)
                    job, seconds = worker.job, monotonic() - worker.started
                    if worker.close():
                        waiting.appendleft(job)
                    print(f"{job.package}: {job.group} {job.process}: {seconds:.0f} s", flush=True)
                    self.on_progress()
        finally:
            for worker in running:
                worker.close(out_of_time=True)

    def _start(self, job: Job, phase: Phase, scratch: Path) -> Worker:
        source, status = self._sources[job.package], scratch / uuid4().hex[:10]
        assignment = Assignment(job, source, self.journal.path, status, self._stop_at)
        return Worker(assignment, self.settings, self.settings.workers if phase.alone else 1)
