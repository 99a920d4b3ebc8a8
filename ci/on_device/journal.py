"""A stage's results: a file of JSON lines that workers append to, in which the last word holds."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from .settings import Job

# Keeps the file to a few megabytes even if every test fails.
_DETAIL_CHARACTERS = 2000


@dataclass(frozen=True)
class Record:
    """The outcome of an item or, if `test` is in brackets, of a process.

    outcome: "passed", "failed", "skipped", "pending", or "unconfirmed" for a pass that awaits the
        sanitizer's verdict on the `process` that ran it.
    source: the package's fingerprint.
    figures: rows of measurements.
    again: it comes from an earlier run, and is to be tried again.
    """

    package: str
    group: str
    test: str
    outcome: str
    source: str
    process: str = ""
    seconds: float = 0
    detail: str = ""
    figures: list[dict[str, Any]] = field(default_factory=list)
    again: bool = False

    @property
    def is_process(self) -> bool:
        return self.test.startswith("(")

    @property
    def is_left(self) -> bool:
        return self.outcome in ("pending", "unconfirmed")


@dataclass(frozen=True)
class Journal:
    path: Path

    def read(self) -> list[Record]:
        latest = {}
        for line in self.path.read_text().splitlines() if self.path.exists() else []:
            with suppress(json.JSONDecodeError):  # a line that a kill cut short
                record = Record(**json.loads(line))
                latest[record.package, record.group, record.test] = record
        return list(latest.values())

    def of(self, job: Job) -> dict[str, Record]:
        """The records of the job's group, by test."""
        return {r.test: r for r in self.read() if (r.package, r.group) == (job.package, job.group)}

    def add(self, records: Iterable[Record]) -> None:
        # One write to a file opened for appending is not mixed with another process's.
        with self.path.open("ab", buffering=0) as file:
            file.write("".join(map(_line, records)).encode())

    def rewrite(self, records: Iterable[Record]) -> None:
        draft = self.path.with_suffix(".draft")
        draft.write_text("".join(map(_line, records)))
        os.replace(draft, self.path)

    def resume(self, jobs: Sequence[Job], sources: Mapping[str, str]) -> None:
        """Keeps what passed on the same sources, and marks the rest to be tried again."""
        groups = {(job.package, job.group): job for job in jobs}
        kept = []
        for record in self.read():
            job = groups.get((record.package, record.group))
            if record.package not in sources:
                kept.append(record)
            elif record.source != sources[record.package] or record.outcome == "skipped":
                continue
            elif job is None:
                kept.append(record)
            elif not (job.builds or record.is_process):
                kept.append(replace(record, again=record.outcome != "passed"))
        waiting = [
            Record(job.package, job.group, job.process, "pending", sources[job.package])
            for job in jobs
        ]
        self.rewrite([*kept, *waiting])


def _line(record: Record) -> str:
    detail, half = record.detail, _DETAIL_CHARACTERS // 2
    if len(detail) > _DETAIL_CHARACTERS:
        detail = f"{detail[: half - 3]}\n...\n{detail[3 - half :]}"
    return json.dumps({**vars(record), "detail": detail}) + "\n"
