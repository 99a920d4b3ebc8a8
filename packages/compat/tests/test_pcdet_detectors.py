"""A training step and a prediction of each of OpenPCDet's models, on two threads."""

import logging
from importlib import import_module

import numpy as np
import pytest
import torch
from detectors import check_prediction, cropped, override, take_step

pytestmark = [pytest.mark.integration, pytest.mark.usefixtures("two_threads")]

DETECTORS = {
    "PointPillar": "kitti_models/pointpillar",
    "SECOND": "kitti_models/second",
    "PointRCNN": "kitti_models/pointrcnn",
    "Part-A2": "kitti_models/PartA2",
    "PV-RCNN": "kitti_models/pv_rcnn",
    "CenterPoint": "nuscenes_models/cbgs_voxel01_res3d_centerpoint",
    "VoxelNeXt": "nuscenes_models/cbgs_voxel0075_voxelnext",
}


def scene(scan, path):
    """The nuScenes sample has no labels, so it borrows the other scan's cars, standing still."""
    boxes = scan.boxes + torch.eye(7)[2] * scan.boxes[:, 5:6] / 2
    if path.startswith("kitti"):
        return scan.front, boxes, "Car"
    return scan.surround, torch.nn.functional.pad(boxes, (0, 2)), "car"


@pytest.fixture
def build(scan, openpcdet, monkeypatch):
    """Gives a config's model, and a function that makes a batch for it."""
    models, datasets = import_module("pcdet.models"), import_module("pcdet.datasets")
    configs = import_module("pcdet.config")
    monkeypatch.chdir(openpcdet / "tools")

    def model_and_batch(path):
        config = configs.cfg_from_yaml_file(f"cfgs/{path}.yaml", configs.EasyDict())
        # One needs a whole data set, and the other can move every car out of the cropped grid.
        config.DATA_CONFIG.DATA_AUGMENTOR.DISABLE_AUG_LIST = ["gt_sampling", "random_world_flip"]
        override(
            config,
            POINT_CLOUD_RANGE=cropped,
            ROI_PER_IMAGE=16,
            NMS_POST_MAXSIZE=16,
            SCORE_THRESH=0.0,
        )
        data = datasets.DatasetTemplate(config.DATA_CONFIG, config.CLASS_NAMES, logger=logging.root)
        points, boxes, name = scene(scan, path)

        def batch():
            np.random.seed(0)
            sample = {
                "points": points.numpy().copy(),
                "gt_boxes": boxes.numpy().copy(),
                "gt_names": np.array([name] * len(boxes)),
            }
            collated = data.collate_batch([data.prepare_data(sample)])
            models.load_data_to_gpu(collated)
            return collated

        return models.build_network(config.MODEL, len(config.CLASS_NAMES), data).cuda(), batch

    return model_and_batch


@pytest.mark.parametrize("name", DETECTORS)
def test_detectors(name, build):
    model, batch = build(DETECTORS[name])
    take_step(model, model.train()(batch())[0]["loss"])
    with torch.no_grad():
        (found,), _ = model.eval()(batch())
    check_prediction(found["pred_boxes"], found["pred_scores"])


def test_seconds_checkpoints_load_in_either_layout(build, tmp_path):
    def features(model):
        with torch.no_grad():
            return model.backbone_3d(model.vfe(batch()))["encoded_spconv_tensor"].features

    saved, batch = build(DETECTORS["SECOND"])
    expected, state = features(saved), saved.state_dict()
    assert expected.any()
    # spconv 1 has mmcv's layout.
    older = {name: x.movedim(0, -1) if x.ndim == 5 else x for name, x in state.items()}
    for weights in (state, older):
        torch.save({"model_state": weights}, tmp_path / "second.pth")
        model, _ = build(DETECTORS["SECOND"])
        model.load_params_from_file(tmp_path / "second.pth", logging.root)
        torch.testing.assert_close(features(model), expected)
