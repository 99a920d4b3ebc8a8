"""The hardware run, rehearsed on the CPU: made-up tests that misbehave, then real timings."""

import json
import os
import re
import subprocess
import sys
from dataclasses import replace
from time import monotonic

import pytest
import torch

from ci.on_device import figures, report, stages
from ci.on_device.journal import Journal, Record
from ci.on_device.pool import Pool
from ci.on_device.settings import KERNEL_OPS, Job, Phase, Settings
from ci.workspace import ROOT
from driving_ops_testing.bench.passes import differing_share
from driving_ops_testing.bench.retiling import retiled
from driving_ops_testing.chips import CHIPS_BY_NAME

SETTINGS = Settings("cpu", ["voxelize"], installed=True)
HEADER = """
import os, time, pytest, torch
from pathlib import Path

@pytest.fixture(autouse=True)
def noted(request):
    with Path(__file__).with_name("ran").open("a") as file:
        print(request.node.name, file=file)
"""


@pytest.fixture(autouse=True)
def _shared_bytecode(monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    monkeypatch.setenv("PYTHONPYCACHEPREFIX", str(ROOT / "build/pycache"))


@pytest.fixture
def run(tmp_path):
    """Runs tests given as text. Returns the records by test, and the tests that were started."""

    def run_tests(text, **options):
        (tmp_path / "test_made_up.py").write_text(HEADER + text)
        (tmp_path / "ran").write_text("")
        arguments = [str(tmp_path / "test_made_up.py"), "-c", str(ROOT / "pyproject.toml")]
        job, journal = Job("voxelize", "made up", arguments, **options), Journal(tmp_path / "j")
        Pool(SETTINGS, journal, monotonic() + 600, lambda: None).run([Phase([job])])
        records = {record.test.rpartition("::")[2]: record for record in journal.read()}
        return records, (tmp_path / "ran").read_text().split()

    return run_tests


def outcomes(records):
    return {name: record.outcome for name, record in records.items() if not record.is_process}


def test_a_crash_hang_or_lost_device_costs_one_test_which_the_next_run_retries(run):
    # Backdating the worker's last sign of life saves waiting for its patience to run out.
    records, ran = run("""
def test_good(): pass
def test_crash(): os.abort()
def test_hang():
    os.utime(Path(os.environ["DRIVING_OPS_ASSIGNMENT"]).with_suffix(""), (0, 0))
    time.sleep(1000)
def test_spoil():
    torch.rand = lambda *_, **__: torch.ones(2).view(3)
    assert 1 == 2
def test_after(): torch.rand(1)
""")
    assert ran == ["test_good", "test_crash", "test_hang", "test_spoil", "test_after"]
    assert list(outcomes(records).values()) == ["passed", "failed", "failed", "failed", "passed"]
    assert "in test_crash" in records["test_crash"].detail
    assert records["test_hang"].detail.startswith("Hung")
    assert "1 == 2" in records["test_spoil"].detail

    records, ran = run("".join(f"def {name}(): pass\n" for name in [*ran, "test_new"]))
    assert ran == ["test_new", "test_crash", "test_hang", "test_spoil"]
    assert report.verdict(list(records.values())) == "6 passed, 0 failed, 0 skipped."


def test_a_deadline_keeps_what_is_done_and_leaves_the_rest(run, tmp_path, monkeypatch):
    def clock():
        return monotonic() + 1000 * ("test_long" in (tmp_path / "ran").read_text())

    monkeypatch.setattr("ci.on_device.pool.monotonic", clock)
    records, _ = run("def test_quick(): pass\ndef test_long(): time.sleep(1000)")
    assert outcomes(records) == {"test_quick": "passed", "test_long": "pending"}
    assert "0 failed, 0 skipped, 1+ left: run it again" in report.verdict(list(records.values()))


def test_a_pass_counts_only_once_the_sanitizer_has_found_nothing(run):
    def printing(line):
        command = ["sh", "-c", f'"$@"; echo "========= COMPUTE-SANITIZER\n========= {line}"', "sh"]
        return replace(stages.sanitizer_for("cuda", "memcheck"), command=command)

    records, _ = run("def test_a(): pass", sanitizer=printing("Invalid __global__ write of size 4"))
    assert outcomes(records) == {"test_a": "unconfirmed"}
    assert ["Invalid" in r.detail for r in records.values() if r.outcome == "failed"] == [True]
    records, ran = run("def test_a(): pass", sanitizer=printing("ERROR SUMMARY: 0 errors"))
    assert ran == ["test_a"]
    assert report.verdict(list(records.values())) == "1 passed, 0 failed, 0 skipped."


@pytest.mark.parametrize(
    ("kind", "complaint"),
    [("cuda", "========= Invalid __global__ read"), ("npu", "====== ERROR: illegal read")],
)
def test_the_headings_of_pytest_are_no_findings(kind, complaint):
    finding = re.compile(stages.sanitizer_for(kind, "memcheck").finding)
    assert finding.search(f"..s.{complaint}")  # on the line of pytest's progress
    for heading in ("warnings summary", "FAILURES", "ERRORS", "short test summary info"):
        assert not finding.search(f" {heading} ".center(80, "="))


def test_an_edit_forgets_the_results_of_that_package_alone(tmp_path):
    journal = Journal(tmp_path / "j")
    journal.add(Record(op, "suite", "test", "passed", "old") for op in ("edited", "same", "other"))
    with journal.path.open("a") as file:
        file.write('{"package": "cut sh')
    journal.resume([Job("edited", "suite", [])], {"edited": "new", "same": "old"})
    assert [r.package for r in journal.read() if r.outcome == "passed"] == ["same", "other"]


def test_every_stage_covers_every_package_with_paths_that_exist(monkeypatch):
    monkeypatch.setattr(stages, "which", lambda name: name)
    settings = Settings("cuda", KERNEL_OPS, with_shared=True, workers=16)
    for stage in (stages.preparation, *stages.STAGES.values()):
        jobs = [job for phase in stage(settings) for job in phase.jobs]
        assert {job.package for job in jobs} >= set(KERNEL_OPS)
        assert all((ROOT / job.arguments[0]).exists() for job in jobs)


def test_answers_are_compared_where_either_is_not_zero():
    sparse = torch.zeros(1000).index_fill(0, torch.arange(10), 2.0)
    assert differing_share(sparse, sparse * 1.0001) == 0
    assert differing_share(sparse, sparse.index_fill(0, torch.tensor([0]), 3.0)) == 0.1
    assert differing_share(sparse, torch.zeros(1000)) == 1
    assert differing_share(sparse, sparse[1:]) == 1
    assert differing_share([sparse, sparse], [sparse, None]) == 0


def test_the_sweep_reaches_shared_and_fixed_tiles_and_puts_them_back():
    from driving_ops.group_points.ball_query.tiling import tile_balls
    from driving_ops.group_points.group_points.tiling import tile_keys
    from driving_ops.group_points.knn.tiling import tile_knn

    def lengths(chip=CHIPS_BY_NAME["sm_90"]):
        searches = tile_balls(1, 99, chip, stacked=False), tile_knn(1, 99, 3, chip)
        return [tile_keys(1, 99, chip, stacked=False).lanes, *(t.tile_points for t in searches)]

    shipped = lengths()
    with retiled(tiles=2, warps=1):
        assert lengths() == [2 * length for length in shipped]
    assert lengths() == shipped


def journal_of(*rows):
    return [Record("op", "group", "test", "passed", "", figures=list(rows))]


def test_the_lead_is_over_the_fastest_incumbent_that_agrees():
    def row(name, who, wall_ms, agrees=True, incumbent=True):
        verdict = {"agrees": agrees, "differing": 1 - agrees, "incumbent": incumbent}
        return {
            "case": "c",
            "pass": name,
            "who": who,
            "wall_ms": wall_ms,
            "our_wall_ms": 1,
        } | verdict

    rows = row("forward", "a", 8), row("forward", "b", 9), row("backward", "a", 0.5)
    ignored = row("forward", "wrong", 1, agrees=False), row("forward", "plain", 1, incumbent=False)
    summary, *table = figures.timings(journal_of(*rows, *ignored))
    assert "2.00x, as a geometric mean of 2 passes. Behind on: c backward." in summary
    assert sum("DIFFERS: 100.0%" in line for line in table) == 1


def test_the_sweep_names_the_best_setting_for_each_kernel():
    def row(setting, first, second):
        kernels = {"kernel_ms": {"a": first, "b": second}, "launches": dict.fromkeys("ab", setting)}
        return {"case": "c", "setting": setting, "shipped": setting == "usual"} | kernels

    lines = figures.sweep(journal_of(row("usual", 4, 4), row("short", 1, 5), row("long", 5, 3)))
    cells = [line.split(" | ")[1:5] for line in list(lines)[2:]]
    assert cells == [
        ["(all)", "8.0000", "6.0000", "short"],
        ["a", "4.0000", "1.0000", "short"],
        ["b", "4.0000", "3.0000", "long"],
    ]


def on_device(*arguments):
    command = [sys.executable, "-m", "ci.on_device", *map(str, arguments)]
    variables = {**os.environ, "DRIVING_OPS_DATA": ""}
    return subprocess.run(command, cwd=ROOT, env=variables, capture_output=True, text=True)


def test_timings_from_the_command_line(tmp_path):
    chosen = "--op=bev-pool", "--stage=timings", "--only=splat and BEVDet and not plan"
    done = on_device("cpu", "--installed", *chosen, "--output", tmp_path)
    assert done.returncode == 0, (tmp_path / "report.md").read_text()
    assert sorted(os.listdir(tmp_path)) == ["machines.json", "report.md", "timings.jsonl"]
    text = (tmp_path / "report.md").read_text()
    for name in ("forward", "backward"):
        ours, peer = (line.split(" | ") for line in text.splitlines() if f"| {name} |" in line)
        assert ours[2] == "ours"
        assert all(float(cell.rstrip("%x")) > 0 for cell in (*ours[3:5], *peer[3:5], *peer[6:8]))
        assert peer[8] == "same |"

    assert json.loads((tmp_path / "machines.json").read_text())[0]["backend"] == "cpu"
    assert "another device's run" in on_device("cuda", "--output", tmp_path).stderr


def test_a_peer_that_is_not_installed_is_named_in_the_report(tmp_path):
    chosen = "--op=box-iou", "--stage=timings", "--only=mmcv"
    assert on_device("cpu", "--installed", *chosen, "--output", tmp_path).returncode == 0
    assert "| mmcv: No module named 'mmcv' |" in (tmp_path / "report.md").read_text()


@pytest.mark.skipif(torch.cuda.is_available(), reason="it would start the whole run")
def test_a_missing_device_is_reported_before_anything_starts(tmp_path):
    done = on_device("cuda", "--output", tmp_path / "out")
    assert done.returncode == 1
    assert "cannot use cuda" in done.stderr
    assert not (tmp_path / "out").exists()
