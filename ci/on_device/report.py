"""report.md: what the journals hold, for a reader."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from . import figures
from .figures import table
from .journal import Journal, Record
from .stages import STAGES

_FAILURES_IN_FULL = 30


def save(output: Path) -> None:
    stages = {name: Journal(output / f"{name}.jsonl").read() for name in STAGES}
    records = [record for stage in stages.values() for record in stage]
    lines = ["# Hardware run", ""]
    for machine in json.loads((output / "machines.json").read_text()):
        lines.append("- " + ", ".join(f"{name}: {value}" for name, value in machine.items()))
    lines += ["", verdict(records)]
    if absent := [name for name, stage in stages.items() if not stage]:
        lines.append(f"Stages not run: {', '.join(absent)}.")
    sections = {
        "Overview": overview(records),
        "Timings": figures.timings(stages["timings"]),
        "Sweep": figures.sweep(stages["sweep"]),
        "Skipped": _skips(records),
        "Failures": _failures(records),
    }
    for heading, section in sections.items():
        if body := list(section):
            lines += ["", f"## {heading}", "", *body]
    (output / "report.md").write_text("\n".join(lines) + "\n")


def verdict(records: Sequence[Record]) -> str:
    passed, failed, skipped, left = _counts(records)
    counts = f"{passed} passed, {failed} failed, {skipped} skipped"
    return f"{counts}." if left == "0" else f"{counts}, {left} left: run it again to go on."


def overview(records: Sequence[Record]) -> Iterator[str]:
    groups = defaultdict(list)
    for record in records:
        groups[record.group, record.package, record.source].append(record)
    return table(
        ["Group", "Package", "Source", "Passed", "Failed", "Skipped", "Left"],
        [[*key, *_counts(members)] for key, members in groups.items()],
    )


def _counts(records: Sequence[Record]) -> tuple[int, int, int, str]:
    outcomes = Counter(r.outcome for r in records if not (r.is_process and r.outcome == "passed"))
    left = sum(record.is_left and not record.is_process for record in records)
    # A process that never started has not listed its items.
    more = any(record.is_left and record.is_process for record in records)
    return outcomes["passed"], outcomes["failed"], outcomes["skipped"], f"{left}{'+' * more}"


def _skips(records: Sequence[Record]) -> Iterator[str]:
    reasons = Counter(r.detail.removeprefix("Skipped: ") for r in records if r.outcome == "skipped")
    return table(["Reason", "Items"], reasons.most_common())


def _failures(records: Sequence[Record]) -> Iterator[str]:
    failed = [record for record in records if record.outcome == "failed"]
    for place, record in enumerate(failed):
        yield f"- {record.package}, {record.group}: `{record.test}`"
        if place < _FAILURES_IN_FULL:
            yield from ("", "````", record.detail, "````", "")
