"""The measurements in a journal, as Markdown."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import geometric_mean
from typing import Any

from .journal import Record

Row = dict[str, Any]

# A smaller gain than this is within the noise of one measurement.
_WORTH_SHOWING = 1.05


def table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> Iterator[str]:
    for row in [headings, ["---"] * len(headings), *rows] if rows else []:
        yield "| " + " | ".join(" ".join(str(cell).split()) for cell in row) + " |"


def timings(records: Sequence[Record]) -> Iterator[str]:
    passes: dict[tuple[str, str], dict[str, Row]] = defaultdict(lambda: defaultdict(dict))
    for row in (row for record in records for row in record.figures):
        passes[row["case"], row["pass"]][row["who"]].update(row)
    yield from _summary(passes)
    rows = [
        [
            *(*key, who),
            *(_shown(row.get(name), "{:.3f}") for name in ("wall_ms", "device_ms")),
            _shown(row.get("copy_share"), "{:.0%}"),
            _shown(_ratio(row.get("wall_ms"), row.get("our_wall_ms")), "{:.2f}x"),
            _shown(_ratio(row.get("device_ms"), row.get("our_device_ms")), "{:.2f}x"),
            {True: "same", False: "DIFFERS: {:.1%}", None: ""}[row.get("agrees")].format(
                row.get("differing")
            ),
        ]
        for key, contenders in passes.items()
        for who, row in contenders.items()
    ]
    times = ["Wall (ms)", "Device (ms)", "Of copy bandwidth", "Our lead: wall", "device"]
    yield from table(["Case", "Pass", "Who", *times, "Answer"], rows)


def _summary(passes: dict[tuple[str, str], dict[str, Row]]) -> Iterator[str]:
    leads = {}
    for (case, name), contenders in passes.items():
        rivals = [row for row in contenders.values() if row.get("incumbent") and row.get("agrees")]
        if rivals:
            leads[f"{case} {name}"] = min(row["wall_ms"] / row["our_wall_ms"] for row in rivals)
    if leads:
        behind = [name for name, lead in leads.items() if lead < 1]
        yield (
            f"Our lead in wall time over the fastest incumbent with the same answer is "
            f"{geometric_mean(leads.values()):.2f}x, as a geometric mean of {len(leads)} passes. "
            f"Behind on: {', '.join(behind) or 'none'}."
        )
        yield ""


def sweep(records: Sequence[Record]) -> Iterator[str]:
    cases = defaultdict(list)
    for row in (row for record in records for row in record.figures):
        cases[row["case"]].append(row)
    gains, refusals = [], []
    for case, rows in cases.items():
        refusals += [[case, row["setting"], row["problem"]] for row in rows if "problem" in row]
        timed = [row for row in rows if "kernel_ms" in row]
        for shipped in (row for row in timed if row["shipped"]):
            gains += [[case, *gain] for gain in _gains(shipped, timed)]
    headings = [
        "Case",
        "Kernel",
        "Shipped (ms)",
        "Best (ms)",
        "Setting",
        "Shipped with",
        "Best with",
    ]
    yield from table(headings, gains)
    if refusals:
        yield ""
        yield from table(["Case", "Setting", "Not timed, because"], refusals)


def _gains(shipped: Row, timed: Sequence[Row]) -> Iterator[list[str]]:
    """The best setting for the whole step, then for each kernel that gains from one."""
    best = min(timed, key=lambda row: sum(row["kernel_ms"].values()))
    totals = (f"{sum(row['kernel_ms'].values()):.4f}" for row in (shipped, best))
    yield ["(all)", *totals, best["setting"], "", ""]
    for kernel, constants in shipped["launches"].items():
        others = [
            row
            for row in timed
            if kernel in row["kernel_ms"] and row["launches"].get(kernel) not in (None, constants)
        ]
        if others and kernel in shipped["kernel_ms"]:
            best = min(others, key=lambda row: row["kernel_ms"][kernel])
            before, after = shipped["kernel_ms"][kernel], best["kernel_ms"][kernel]
            if before > after * _WORTH_SHOWING:
                times = f"{before:.4f}", f"{after:.4f}"
                yield [kernel, *times, best["setting"], constants, best["launches"][kernel]]


def _ratio(theirs: float | None, ours: float | None) -> float | None:
    return theirs / ours if theirs and ours else None


def _shown(value: float | None, form: str) -> str:
    return "" if value is None else form.format(value)
