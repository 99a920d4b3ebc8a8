"""A training step and a prediction of each detector, from its stock config with random weights.

To save time, grids are cropped to 25.6 m square and second stages take 16 proposals. Score
thresholds are zero, so that suppression has boxes to work on.
"""

import logging
from importlib import import_module
from pathlib import Path

import mmdet3d
import numpy as np
import pytest
import torch
from mmdet3d.registry import MODELS
from mmdet3d.structures import (
    DepthInstance3DBoxes,
    Det3DDataSample,
    LiDARInstance3DBoxes,
    PointData,
)
from mmdet3d.utils import register_all_modules
from mmengine import Config
from mmengine.structures import InstanceData

pytestmark = pytest.mark.integration

CONFIGS = Path(mmdet3d.__file__).parent / ".mim/configs"


def cropped(bounds):
    return [0, -12.8, bounds[2], 25.6, 12.8, bounds[5]]


def override(settings, **changes):
    """Replaces the value, or applies the function, for every key of these names at any depth."""
    for key, value in settings.items() if isinstance(settings, dict) else enumerate(settings):
        if key in changes:
            settings[key] = changes[key](value) if callable(changes[key]) else changes[key]
        elif isinstance(value, dict | list):
            override(value, **changes)


def take_step(model, loss):
    """Checks that the loss reaches the first layer, which is behind every op, and updates."""
    loss.backward()
    gradients = [p.grad for p in model.parameters() if p.grad is not None]
    assert loss.isfinite()
    assert all(gradient.isfinite().all() for gradient in gradients)
    assert next(model.parameters()).grad.any()
    torch.optim.SGD(model.parameters(), lr=1e-4).step()


def check_prediction(boxes, scores):
    assert len(boxes) == len(scores) > 0
    assert boxes.isfinite().all()
    assert scores.isfinite().all()


def kitti(scan, config):
    car = config.class_names.index("Car")
    return scan.front, LiDARInstance3DBoxes(scan.boxes), car


def kitti_sampled(scan, config):
    points, boxes, car = kitti(scan, config)
    return points[torch.randperm(len(points))[:16384]], boxes, car


def nuscenes(scan, config):
    """The sample has no labels, so it borrows the other scan's cars, standing still."""
    return scan.surround, LiDARInstance3DBoxes(torch.nn.functional.pad(scan.boxes, (0, 2)), 9), 0


def sun_rgbd(scan, config):
    """The sample has no labels, so a box is put on its middle."""
    xyz = scan.rooms(1, 20000)[0]
    box = torch.cat([xyz.median(0).values, torch.tensor([2, 1.6, 1, 0.3])])
    points = torch.cat([xyz, xyz[:, 2:] - xyz[:, 2].min()], 1)
    return points, DepthInstance3DBoxes(box[None], origin=(0.5, 0.5, 0.5)), 0


MMDET3D = {
    "PointPillars": ("pointpillars/pointpillars_hv_secfpn_8xb6-160e_kitti-3d-car.py", kitti),
    "dynamic PointPillars": (
        "dynamic_voxelization/pointpillars_dv_secfpn_8xb6-160e_kitti-3d-car.py",
        kitti,
    ),
    "CenterPoint": (
        "centerpoint/centerpoint_pillar02_second_secfpn_8xb4-cyclic-20e_nus-3d.py",
        nuscenes,
    ),
    "VoteNet": ("votenet/votenet_8xb16_sunrgbd-3d.py", sun_rgbd),
    "3DSSD": ("3dssd/3dssd_4xb4_kitti-3d-car.py", kitti_sampled),
    "PointRCNN": ("point_rcnn/point-rcnn_8xb2_kitti-3d-3class.py", kitti_sampled),
    "Part-A2": ("parta2/parta2_hv_secfpn_8xb2-cyclic-80e_kitti-3d-3class.py", kitti),
    "PV-RCNN": ("pv_rcnn/pv_rcnn_8xb2-80e_kitti-3d-3class.py", kitti),
}


@pytest.mark.parametrize("name", MMDET3D)
def test_mmdet3d(name, scan):
    path, scene = MMDET3D[name]
    config = Config.fromfile(CONFIGS / path)
    cells = round(25.6 / config.get("voxel_size", [1])[0])
    override(
        config.model,
        point_cloud_range=cropped,
        ranges=lambda anchors: list(map(cropped, anchors)),
        pc_range=[0, -12.8],
        output_shape=[cells, cells],
        grid_size=lambda size: size if isinstance(size, int) else [cells, cells, size[2]],
        sparse_shape=lambda shape: [shape[0], cells, cells],
        sampler=lambda sampler: {**sampler, "num": 16},
        nms_post=16,
        score_thr=lambda stock: None if stock is None else 0.0,
        score_threshold=0.0,
    )
    register_all_modules()
    model = MODELS.build(config.model)
    points, boxes, label = scene(scan, config)

    def batch():
        sample = Det3DDataSample(metainfo={"box_type_3d": type(boxes)})
        labels = torch.full((len(boxes),), label)
        sample.gt_instances_3d = InstanceData(bboxes_3d=boxes.clone(), labels_3d=labels)
        sample.gt_pts_seg = PointData()
        return {"inputs": {"points": [points.clone()]}, "data_samples": [sample]}

    losses = model(**model.data_preprocessor(batch(), training=True), mode="loss")
    take_step(model, model.parse_losses(losses)[0])
    with torch.no_grad():
        found = model.eval().test_step(batch())[0].pred_instances_3d
    check_prediction(found.bboxes_3d.tensor, found.scores_3d)


@pytest.mark.parametrize("name", ["pointpillar", "second", "pointrcnn", "PartA2", "pv_rcnn"])
def test_openpcdet(name, scan, openpcdet, monkeypatch):
    models, datasets = import_module("pcdet.models"), import_module("pcdet.datasets")
    monkeypatch.chdir(openpcdet / "tools")
    configs = import_module("pcdet.config")
    config = configs.cfg_from_yaml_file(f"cfgs/kitti_models/{name}.yaml", configs.EasyDict())
    config.DATA_CONFIG.DATA_AUGMENTOR.DISABLE_AUG_LIST = ["gt_sampling"]  # needs all of KITTI
    override(
        config, POINT_CLOUD_RANGE=cropped, ROI_PER_IMAGE=16, NMS_POST_MAXSIZE=16, SCORE_THRESH=0.0
    )
    np.random.seed(0)
    data = datasets.DatasetTemplate(config.DATA_CONFIG, config.CLASS_NAMES, logger=logging.root)
    model = models.build_network(config.MODEL, len(config.CLASS_NAMES), data).cuda()

    def batch():
        centred = scan.boxes + torch.eye(7)[2] * scan.boxes[:, 5:6] / 2
        sample = {
            "points": scan.front.numpy().copy(),
            "gt_boxes": centred.numpy(),
            "gt_names": np.array(["Car"] * len(centred)),
        }
        collated = data.collate_batch([data.prepare_data(sample)])
        models.load_data_to_gpu(collated)
        return collated

    take_step(model, model.train()(batch())[0]["loss"])
    with torch.no_grad():
        (found,), _ = model.eval()(batch())
    check_prediction(found["pred_boxes"], found["pred_scores"])
