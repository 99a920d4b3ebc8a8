"""A training step and a prediction of each of mmdet3d's models, on two threads."""

from pathlib import Path

import mmdet3d
import pytest
import torch
from detectors import check_prediction, cropped, override
from mm_detectors import build, train_and_predict
from mmdet3d.structures import (
    DepthInstance3DBoxes,
    Det3DDataSample,
    LiDARInstance3DBoxes,
    PointData,
)
from mmengine import Config
from mmengine.runner import load_checkpoint
from mmengine.structures import InstanceData

pytestmark = [pytest.mark.integration, pytest.mark.usefixtures("two_threads")]

CONFIGS = Path(mmdet3d.__file__).parent / ".mim/configs"


def kitti(scan, config):
    car = config.class_names.index("Car")
    return scan.front, LiDARInstance3DBoxes(scan.boxes), car


def kitti_sampled(scan, config):
    points, boxes, car = kitti(scan, config)
    return points[torch.randperm(len(points))[:16384]], boxes, car


def nuscenes(scan, config):
    """The sample has no labels, so it borrows the other scan's cars, standing still."""
    return scan.surround, LiDARInstance3DBoxes(torch.nn.functional.pad(scan.boxes, (0, 2)), 9), 0


def nuscenes_of_all_classes(scan, config):
    """A head learns nothing about boxes unless one of its own classes is there."""
    points, boxes, _ = nuscenes(scan, config)
    labels = torch.arange(len(config.class_names))
    return points, boxes.cat([boxes] * len(labels)), labels.repeat_interleave(len(boxes))


def sun_rgbd(scan, config):
    """The sample has no labels, so a box is put on its middle."""
    xyz = scan.rooms(1, 20000)[0]
    box = torch.cat([xyz.median(0).values, torch.tensor([2, 1.6, 1, 0.3])])
    points = torch.cat([xyz, xyz[:, 2:] - xyz[:, 2].min()], 1)
    return points, DepthInstance3DBoxes(box[None], origin=(0.5, 0.5, 0.5)), 0


DETECTORS = {
    "PointPillars": ("pointpillars/pointpillars_hv_secfpn_8xb6-160e_kitti-3d-car.py", kitti),
    "dynamic PointPillars": (
        "dynamic_voxelization/pointpillars_dv_secfpn_8xb6-160e_kitti-3d-car.py",
        kitti,
    ),
    "CenterPoint with pillars": (
        "centerpoint/centerpoint_pillar02_second_secfpn_8xb4-cyclic-20e_nus-3d.py",
        nuscenes,
    ),
    "VoteNet": ("votenet/votenet_8xb16_sunrgbd-3d.py", sun_rgbd),
    "3DSSD": ("3dssd/3dssd_4xb4_kitti-3d-car.py", kitti_sampled),
    "PointRCNN": ("point_rcnn/point-rcnn_8xb2_kitti-3d-3class.py", kitti_sampled),
    "Part-A2": ("parta2/parta2_hv_secfpn_8xb2-cyclic-80e_kitti-3d-3class.py", kitti),
    "PV-RCNN": ("pv_rcnn/pv_rcnn_8xb2-80e_kitti-3d-3class.py", kitti),
    "SECOND": ("second/second_hv_secfpn_8xb6-80e_kitti-3d-3class.py", kitti),
    "CenterPoint with voxels": (
        "centerpoint/centerpoint_voxel01_second_secfpn_8xb4-cyclic-20e_nus-3d.py",
        nuscenes,
    ),
    "CenterPoint with a DCN head": (
        "centerpoint/centerpoint_pillar02_second_secfpn_head-dcn_8xb4-cyclic-20e_nus-3d.py",
        nuscenes_of_all_classes,
    ),
    "MVXNet": ("mvxnet/mvxnet_fpn_dv_second_secfpn_8xb2-80e_kitti-3d-3class.py", kitti),
}
SEGMENTORS = {
    "MinkUNet": "minkunet/minkunet34_w32_spconv_8xb2-laser-polar-mix-3x_semantickitti.py",
    "Cylinder3D": "cylinder3d/cylinder3d_4xb4-3x_semantickitti.py",
}
# A camera of 64 x 192 pixels that looks along x.
CAMERA = {
    "lidar2img": [[96.0, -100, 0, 0], [32, 0, -100, 0], [1, 0, 0, 0], [0, 0, 0, 1]],
    "img_shape": (64, 192),
}


def cropped_config(path):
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
    return config


@pytest.mark.parametrize("name", DETECTORS)
def test_detectors(name, scan):
    path, scene = DETECTORS[name]
    config = cropped_config(path)
    points, boxes, label = scene(scan, config)
    images = {"img": [torch.rand(3, 64, 192) * 255]} if config.model.get("img_backbone") else {}

    def batch():
        sample = Det3DDataSample(metainfo={"box_type_3d": type(boxes), **CAMERA})
        labels = torch.as_tensor(label).expand(len(boxes)).clone()
        sample.gt_instances_3d = InstanceData(bboxes_3d=boxes.clone(), labels_3d=labels)
        sample.gt_pts_seg = PointData()
        return {"inputs": {"points": [points.clone()], **images}, "data_samples": [sample]}

    found = train_and_predict(build(config), batch, deformable="DCN" in name)[0].pred_instances_3d
    check_prediction(found.bboxes_3d.tensor, found.scores_3d)


@pytest.mark.parametrize("name", SEGMENTORS)
def test_segmentors(name, scan):
    """On two strips of the scan, with its heights as the classes."""
    model = build(Config.fromfile(CONFIGS / SEGMENTORS[name]))
    clouds = scan.front[scan.front[:, 1].argsort()].chunk(12)[5:7]
    clouds[0][:2, :3] = torch.tensor([[-60.0, 0, 3], [-60, -1e-9, -5]])  # past Cylinder3D's grid

    def batch():
        labels = [(cloud[:, 2] * 4).long() % 19 for cloud in clouds]
        samples = [Det3DDataSample(gt_pts_seg=PointData(pts_semantic_mask=x)) for x in labels]
        return {"inputs": {"points": [cloud.clone() for cloud in clouds]}, "data_samples": samples}

    for cloud, found in zip(clouds, train_and_predict(model, batch), strict=True):
        assert found.pred_pts_seg.pts_semantic_mask.shape == (len(cloud),)
        assert found.pts_seg_logits.pts_seg_logits.isfinite().all()


def test_seconds_checkpoints_load_in_either_layout(scan, tmp_path, monkeypatch):
    """mmdet3d builds the backbone on mmcv's layers where it finds no spconv."""
    from mmcv import ops
    from mmdet3d.models.layers import sparse_block
    from mmdet3d.models.middle_encoders import sparse_encoder
    from mmengine.registry import MODELS as LAYERS

    config = cropped_config(DETECTORS["SECOND"][0])

    def features(model):
        batch = {"inputs": {"points": [scan.front.clone()]}}
        voxels = model.data_preprocessor(batch)["inputs"]["voxels"]
        with torch.no_grad():
            return model.middle_encoder(voxels["voxels"][:, 0], voxels["coors"], 1)

    with monkeypatch.context() as patch:
        for name in ("SubMConv3d", "SparseConv3d"):
            patch.setitem(LAYERS.module_dict, name, getattr(ops, name))
        for module in (sparse_block, sparse_encoder):
            for name in ("SparseConvTensor", "SparseSequential"):
                patch.setattr(module, name, getattr(ops, name))
        saved = build(config)
        expected = features(saved)
    assert expected.any()
    for layout in [(3, 3, 3, 4, 16), (16, 3, 3, 3, 4)]:
        assert saved.middle_encoder.conv_input[0].weight.shape == layout
        torch.save({"state_dict": saved.state_dict()}, tmp_path / "second.pth")
        saved = build(config)
        load_checkpoint(saved, str(tmp_path / "second.pth"), strict=True)
        torch.testing.assert_close(features(saved), expected)
