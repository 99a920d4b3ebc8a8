import runpy
import sys

import pytest
import torch
from matplotlib.image import imread

from demo.scene import load
from driving_ops_testing.scans import real_scans


@pytest.fixture
def run_demo(tmp_path, monkeypatch, capsys):
    def run(*arguments):
        picture = tmp_path / "demo.png"
        monkeypatch.setattr(sys, "argv", ["demo", f"--output={picture}", *map(str, arguments)])
        runpy.run_module("demo", run_name="__main__")
        pixels = torch.from_numpy(imread(picture))[..., :3]
        panels = [panel for half in pixels.chunk(2, 0) for panel in half.chunk(2, 1)]
        assert all((panel.std(2) > 0.1).sum() > 500 for panel in panels), "a panel has no colour"
        return capsys.readouterr().out

    return run


def test_runs_on_the_samples_or_says_that_it_simulates(run_demo, scans, monkeypatch):
    monkeypatch.setattr(
        "demo.scene.real_scans", real_scans if scans.name == "real" else lambda: None
    )
    printed = run_demo()
    assert ("simulated street" in printed) == (scans.name == "simulated")
    assert printed.count("backward") == 4


def test_runs_on_a_given_scan(run_demo, scans, tmp_path):
    scans.surround.numpy().tofile(tmp_path / "turn.bin")
    assert "turn.bin" in run_demo(tmp_path / "turn.bin")


@pytest.mark.parametrize("kind", ["front", "surround"])
def test_tells_the_formats_apart_when_the_size_fits_both(scans, kind, tmp_path):
    points = getattr(scans, kind)[:16000]
    points.numpy().tofile(tmp_path / "scan.bin")
    assert torch.equal(load(tmp_path / "scan.bin", None).points, points)


@pytest.mark.parametrize(
    ("content", "message"), [(b"", "0 bytes"), (b"x y z", "5 bytes"), (bytes(80), "--columns")]
)
def test_names_what_is_wrong_with_a_file(content, message, tmp_path):
    (tmp_path / "scan.bin").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        load(tmp_path / "scan.bin", None)
