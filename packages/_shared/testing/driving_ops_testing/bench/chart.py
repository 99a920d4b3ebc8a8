"""Joins saved results: prints one table and draws the speed-ups, at the most threads measured."""

import argparse
import json
from pathlib import Path

from matplotlib.figure import Figure

from . import table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", type=Path)
    parser.add_argument("results", type=Path, nargs="+")
    options = parser.parse_args()
    runs = [json.loads(path.read_text()) for path in options.results]
    speeds = [row for run in runs for row in run["speed"]]
    threads = max(row["threads"] for row in speeds)
    rows = [row for row in speeds if row["threads"] == threads]
    growth = {row["case"]: row["x10_time"] for run in runs for row in run["growth"]}
    heaviest = {row["case"]: row for row in rows}  # growth is measured on a case's last pass
    for row in rows:
        is_measured = row["case"] in growth and heaviest[row["case"]] is row
        row["growth"] = f"{growth[row['case']]:.1f}x" if is_measured else ""
    columns = [column for column in table.SPEED if column[0] not in ("threads", "over_floor")]
    print(*table.lines((*columns, ("growth", "10x points", "{}")), rows), sep="\n")

    names = list(dict.fromkeys(row["case"] for row in rows))
    figure = Figure(figsize=(9, 1.2 + 0.36 * len(names)), layout="constrained")
    axes = figure.subplots()
    for label, shift in (("forward", -0.2), ("step", 0.2)):
        shown = [row for row in rows if row["pass"] == label]
        places = [names.index(row["case"]) + shift for row in shown]
        speedups = [row["speedup"] for row in shown]
        bars = axes.barh(places, [value - 1 for value in speedups], 0.4, left=1, label=label)
        axes.bar_label(bars, [f"{value:.1f}x" for value in speedups], padding=2, fontsize=8)
    axes.margins(x=0.1)  # room for the longest bar's label
    axes.axvline(1, color="black", linewidth=1)
    axes.set_yticks(range(len(names)), names)
    axes.set(xscale="log", xlabel="speed-up over the fastest peer", ylim=(len(names) - 0.4, -0.6))
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_title("{hardware}, {0} threads, {data} scans".format(threads, **runs[0]))
    axes.legend()
    figure.savefig(options.picture, dpi=90)


main()
