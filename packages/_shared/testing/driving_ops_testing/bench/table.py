"""Rows of measurements as Markdown."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

# Each column is a key, a heading and a format.
Columns = tuple[tuple[str, str, str], ...]

SPEED: Columns = (
    ("case", "Case", "{}"),
    ("pass", "Pass", "{}"),
    ("threads", "Threads", "{}"),
    ("ms", "Ours (ms)", "{:.2f}"),
    ("best_peer", "Fastest peer", "{}"),
    ("peer_ms", "Peer (ms)", "{:.2f}"),
    ("speedup", "Speed-up", "{:.1f}x"),
    ("over_floor", "Over floor", "{:.1f}x"),
    ("peak_mb", "Peak MB", "{:.1f}"),
)
GROWTH: Columns = (
    ("case", "Case", "{}"),
    ("x10_bytes", "10x points: bytes", "{:.1f}x"),
    ("x10_floor", "floor", "{:.1f}x"),
    ("x10_time", "time", "{:.1f}x"),
    ("x10_memory", "memory", "{:.1f}x"),
    ("skewed_time", "Skewed: time", "{:.1f}x"),
    ("skewed_memory", "memory", "{:.1f}x"),
    ("tiny_call_us", "Tiny call (us)", "{:.0f}"),
)
AWKWARD: Columns = (
    ("case", "Case", "{}"),
    ("input", "Awkward input", "{}"),
    ("time", "Time over ordinary", "{:.1f}x"),
    ("x10_time", "Both with 10x points", "{:.1f}x"),
)


def lines(columns: Columns, rows: Iterable[Mapping[str, Any]]) -> Iterator[str]:
    yield "| " + " | ".join(heading for _, heading, _ in columns) + " |"
    yield "|---" * len(columns) + "|"
    for row in rows:
        yield "| " + " | ".join(form.format(row[key]) for key, _, form in columns) + " |"
