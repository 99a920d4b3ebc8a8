"""OpenPCDet's own scripts, from a checkout, in an environment made from the requirements file."""

import math
import os
import pickle
import shutil
import subprocess
from contextlib import suppress

import pytest
from kitti_tree import write_kitti
from openpcdet_checkout import add_nuscenes, recipe_in_copy
from recipe import LAUNCHER, SCRIPTS, figures

AP = r"3d   AP:(\S+),"


@pytest.fixture(scope="module")
def recipe(tmp_path_factory, variables):
    recipe = recipe_in_copy(tmp_path_factory.mktemp("OpenPCDet"), variables)
    write_kitti(recipe.folder / "data/kitti")
    return recipe


def test_prepare(recipe):
    recipe.step("Prepare")
    things = pickle.loads((recipe.folder / "data/kitti/kitti_dbinfos_train.pkl").read_bytes())
    assert {kind: len(found) for kind, found in things.items()} == {
        "Car": 12,
        "Pedestrian": 1,
        "Cyclist": 1,
    }
    assert min(car["num_points_in_gt"] for car in things["Car"]) > 0


@pytest.mark.parametrize("step", ["Train and validate", "Train on two ranks"])
def test_train(trained, step):
    log = trained.step(step)
    assert math.isfinite(*figures(r"Train: +3/3 .* Loss: (\S+)", log))
    assert figures(AP, log)
    assert "Epoch 3 has been evaluated" in log


def test_resume(trained):
    """Its script starts afresh, without a word, if a checkpoint does not load."""
    log = trained.step("Resume")
    assert figures(r"Train: +(\d+)/4", log) == [4]
    assert "Epoch 4 has been evaluated" in log


def test_test(trained):
    log = trained.step("Test")
    assert "Done (loaded 127/127)" in log
    assert figures(AP, log)


@pytest.fixture
def no_threshold(recipe):
    """A config with which even so short a training finds boxes."""
    stock = (recipe.folder / "tools/cfgs/kitti_models/pointpillar.yaml").read_text()
    changed = stock.replace("SCORE_THRESH: 0.1", "SCORE_THRESH: 0.0")
    (recipe.folder / "tools/cfgs/no_threshold.yaml").write_text(changed)
    return "cfgs/no_threshold.yaml"


def test_boxes_that_are_found_are_scored(trained, no_threshold):
    log = trained.run(trained.command("Test", no_threshold))
    assert figures(r"predicted number of objects.*: (\S+)", log)[0] > 0
    assert figures(AP, log)


@pytest.fixture
def display():
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        pytest.skip("needs Debian's xvfb and xdotool")
    with subprocess.Popen(["Xvfb", "-displayfd", "1"], stdout=subprocess.PIPE, text=True) as server:
        yield f":{server.stdout.readline().strip()}"
        server.terminate()


def test_demo(trained, no_threshold, display):
    close_window = ["xdotool", "mousemove", "300", "300", "key", "Escape"]
    command = trained.command("Demo, which opens a window", no_threshold)
    with trained.start(command, DISPLAY=display) as demo:
        for _ in range(60):
            with suppress(subprocess.TimeoutExpired):
                demo.wait(3)
                break
            subprocess.run(close_window, env={**os.environ, "DISPLAY": display}, check=True)
        demo.kill()
        assert "Demo done." in demo.stdout.read()


def test_nuscenes_is_prepared_and_scored(recipe):
    add_nuscenes(recipe)
    log = recipe.run(f"PYTHONPATH=. {LAUNCHER} --cpu {SCRIPTS}/score_openpcdet_labels.py")
    assert figures(r"mean AP: (\S+)", log) == [pytest.approx(1)]
