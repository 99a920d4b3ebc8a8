import os
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from demo.scene import load
from matplotlib.image import imread
from pypcd4 import Encoding, PointCloud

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


def widened(points, columns):
    """With colours in [0, 1], as indoor scans have, in a number of rows that any width divides."""
    return torch.cat([points[:16800, :3], torch.rand(16800, columns - 3)], 1)


@pytest.mark.parametrize("columns", [3, 6, 7, 8, 9, 10])
@pytest.mark.parametrize("kind", ["front", "room"])
def test_other_widths_are_read_only_with_the_right_flag(scans, kind, columns, tmp_path):
    points, path = widened(getattr(scans, kind), columns), tmp_path / "scan.bin"
    points.numpy().tofile(path)
    for wrong in (None, 4, 5):
        with pytest.raises(ValueError, match="--columns"):
            load(path, wrong)
    assert torch.equal(load(path, columns).points, points)


def test_the_indoor_sample(run_demo):
    if not real_scans():
        pytest.skip("DRIVING_OPS_DATA is not set")
    path = Path(os.environ["DRIVING_OPS_DATA"], "sunrgbd_000017.bin")
    with pytest.raises(ValueError, match="pass --columns"):
        load(path, None)
    assert "[50000, 6]" in run_demo(path, "--columns=6")


@pytest.mark.parametrize("form", [np.float32, np.float64, np.asfortranarray])
def test_reads_npy(scans, form, tmp_path):
    np.save(tmp_path / "scan.npy", form(scans.front[:, :3].numpy()))
    assert torch.equal(load(tmp_path / "scan.npy", None).points, scans.front[:, :3])


@pytest.mark.parametrize("first", [0, -0.05, 1.7e9, 1.7e18], ids=["lag", "offset", "s", "ns"])
@pytest.mark.parametrize("columns", [None, 5])
def test_reads_a_fifth_column_of_timestamps(scans, first, columns, tmp_path):
    points = scans.front[:16000]
    points = torch.cat([points, first + torch.linspace(0, 0.1, len(points))[:, None]], 1)
    points.numpy().tofile(tmp_path / "scan.bin")
    assert torch.equal(load(tmp_path / "scan.bin", columns).points, points)


@pytest.mark.parametrize("encoding", [Encoding.ASCII, Encoding.BINARY, Encoding.BINARY_COMPRESSED])
def test_reads_pcd_with_its_fields_in_any_order(scans, encoding, tmp_path):
    points, path = scans.front[:4000], tmp_path / "scan.pcd"
    fields, types = ("intensity", "x", "y", "z"), (np.float32,) * 3 + (np.float64,)
    PointCloud.from_points(points.roll(1, 1).numpy(), fields, types).save(path, encoding)
    torch.testing.assert_close(load(path, None).points, points)
    path.write_bytes(path.read_bytes()[:-2000])
    with pytest.raises(ValueError, match="not a whole PCD"):
        load(path, None)


@pytest.mark.parametrize(
    ("stored", "cause"),
    [
        (lambda rows: rows.astype(np.float16), "like float16"),
        (lambda rows: rows.astype(np.float64), "like float64"),
        (lambda rows: (rows * 1000).astype(np.int32), "like int32"),
        (lambda rows: rows.T, "transpose"),
    ],
)
@pytest.mark.parametrize("kind", ["front", "surround", "room"])
def test_names_the_type_or_layout_of_a_raw_file(scans, kind, stored, cause, tmp_path):
    rows = getattr(scans, kind).numpy()
    stored(rows).tofile(tmp_path / "scan.bin")
    for columns in (None, rows.shape[1]):
        with pytest.raises(ValueError, match=cause):
            load(tmp_path / "scan.bin", columns)


@pytest.mark.parametrize(
    ("name", "save", "message"),
    [
        ("a.npy", lambda path, rows: np.save(path, rows.T), r"shape \[4, \d+\]"),
        ("a.npy", lambda path, rows: np.save(path, rows.ravel()), "shape"),
        ("a.npz", np.savez, "NPZ file"),
        ("a.csv", lambda path, rows: np.savetxt(path, rows, delimiter=","), "text file"),
        ("a.pcd", lambda path, rows: path.write_bytes(b"VERSION .7\n\n" + rows.tobytes()), "PCD"),
        ("a.bin", lambda path, rows: path.write_bytes(b"ply\n" * 4 + rows.tobytes()), "PLY"),
        ("a.bin", lambda path, rows: (rows + np.float32([25, 0, 0, 0])).tofile(path), "20 m"),
        ("a.npy", lambda path, rows: np.save(path, rows + 5e5), "20 m"),
    ],
)
def test_says_why_a_file_cannot_be_shown(scans, name, save, message, tmp_path):
    save(tmp_path / name, scans.front.numpy())
    with pytest.raises(ValueError, match=message):
        load(tmp_path / name, None)
