"""mmdet3d's own scripts, from its wheel, in an environment made from the requirements file."""

import json
import math
import os
import pickle

import pytest
from kitti_tree import write_kitti
from nuscenes_tree import write_nuscenes
from recipe import LAUNCHER, SCRIPTS, Recipe, checkout, figures, shell_blocks

POINT_PILLARS = "configs/pointpillars/pointpillars_hv_secfpn_8xb6-160e_kitti-3d-car.py"
AP = r"KITTI/Car_3D_AP40_moderate_strict: (\S+)"


@pytest.fixture(scope="module")
def recipe(tmp_path_factory, variables):
    recipe = Recipe("mmdet3d", tmp_path_factory.mktemp("mmdet3d"), variables)
    write_kitti(recipe.folder / "data/kitti")
    recipe.run(shell_blocks("mmdet3d")[0])
    return recipe


def test_prepare(recipe):
    recipe.step("Prepare")
    cars = pickle.loads((recipe.folder / "data/kitti/kitti_dbinfos_train.pkl").read_bytes())["Car"]
    assert len(cars) == 12
    assert min(car["num_points_in_gt"] for car in cars) > 0


def test_train(trained):
    log = trained.step("Train and validate")
    assert math.isfinite(*figures(r"Epoch\(train\) +\[1\].* loss: (\S+)", log))
    assert figures(r"loss_bbox: (\S+)", log)[0] > 0
    assert len(figures(AP, log)) == 1


def test_resume(trained):
    log = trained.step("Resume")
    assert "resumed epoch: 1, iter: 1" in log
    assert figures(r"Epoch\(train\) +\[(\d+)\]", log) == [2]


@pytest.mark.parametrize("step", ["Test", "Test on two ranks"])
def test_test(trained, step):
    log = trained.step(step)
    assert "Load checkpoint from run/epoch_2.pth" in log
    assert "do not match" not in log
    assert len(figures(AP, log)) == 1


@pytest.fixture
def no_threshold(recipe):
    """A config with which even so short a training finds boxes, all in the camera's view."""
    (recipe.folder / "no_threshold.py").write_text(
        f"_base_ = '{POINT_PILLARS}'\n"
        "anchors = dict(ranges=[[20, -5, -1.78, 40, 5, -1.78]])\n"
        "model = dict(test_cfg=dict(score_thr=0), bbox_head=dict(anchor_generator=anchors))\n"
        "test_evaluator = dict(submission_prefix='found')\n"
    )
    return "no_threshold.py"


def test_boxes_that_are_found_are_scored_and_written(trained, no_threshold):
    assert figures(AP, trained.run(trained.command("Test", no_threshold)))
    assert (trained.folder / "found/pred_instances_3d/000000.txt").read_text().startswith("Car ")


def test_demo(trained, no_threshold):
    (trained.folder / "demo").symlink_to(checkout("mmdet3d") / "demo")
    trained.run(trained.command("Demo, which only a checkout has", no_threshold))
    found = json.loads((trained.folder / "outputs/preds/000008.json").read_text())
    assert len(found["bboxes_3d"]) == len(found["scores_3d"]) > 0


def test_kittis_labels_score_as_the_best_prediction(recipe):
    recipe.step("Prepare")
    log = recipe.run(f"{LAUNCHER} {SCRIPTS}/score_mmdet3d_labels.py {POINT_PILLARS}")
    # Of 40 steps of recall, each car that counts but the first reaches one.
    counted = 10 if os.environ.get("DRIVING_OPS_DATA") else 12
    assert figures(AP, log) == [pytest.approx((counted - 1) * 2.5)]


def test_nuscenes_is_prepared_and_scored(recipe):
    write_nuscenes(recipe.folder / "data/nuscenes")
    options = "--root-path data/nuscenes --out-dir data/nuscenes --extra-tag nuscenes"
    recipe.run(f"{LAUNCHER} -m tools.create_data nuscenes {options} --version v1.0-mini")
    config = "configs/centerpoint/centerpoint_pillar02_second_secfpn_8xb4-cyclic-20e_nus-3d.py"
    log = recipe.run(f"{LAUNCHER} {SCRIPTS}/score_mmdet3d_labels.py {config}")
    assert figures(r"car_AP_dist_0.5: (\S+)", log) == [pytest.approx(1)]
