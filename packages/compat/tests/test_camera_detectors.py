"""A training step and a prediction of models with deformable ops, on one small random image."""

from pathlib import Path

import mmdet
import mmdet3d
import numpy as np
import pytest
import torch
from detectors import check_prediction, override
from mm_detectors import build, train_and_predict
from mmdet.structures import DetDataSample
from mmdet3d.structures import CameraInstance3DBoxes, Det3DDataSample
from mmengine import Config
from mmengine.structures import InstanceData

pytestmark = [pytest.mark.integration, pytest.mark.usefixtures("two_threads")]

MONOCULAR = {
    "FCOS3D": "fcos3d/fcos3d_r101-caffe-dcn_fpn_head-gn_8xb2-1x_nus-mono3d.py",
    "PGD": "pgd/pgd_r101-caffe_fpn_head-gn_4xb3-4x_kitti-mono3d.py",
    "SMOKE": "smoke/smoke_dla34_dlaneck_gn-all_4xb8-6x_kitti-mono3d.py",
}
SIZE = 96, 160
IMAGE = {"img_shape": SIZE, "ori_shape": SIZE, "scale_factor": (1.0, 1.0)}
CAMERA = {
    "box_type_3d": CameraInstance3DBoxes,
    "cam2img": [[100.0, 0, 80, 0], [0, 100, 48, 0], [0, 0, 1, 0], [0, 0, 0, 1]],
    # SMOKE's pipeline maps the image to a quarter of its size.
    "trans_mat": np.diag([0.25, 0.25, 1]),
    "affine_aug": False,
}


def stock_config(library, path):
    config = Config.fromfile(Path(library.__file__).parent / ".mim/configs" / path)
    override(config.model, score_thr=0.0, nms_pre=16)
    return config


def batch_of(sample):
    return {"inputs": {"img": [torch.rand(3, *SIZE) * 255]}, "data_samples": [sample]}


def car_in_image():
    return InstanceData(bboxes=torch.tensor([[60.0, 40, 100, 56]]), labels=torch.tensor([0]))


@pytest.mark.parametrize("name", MONOCULAR)
def test_monocular_detectors(name):
    config = stock_config(mmdet3d, MONOCULAR[name])
    columns = 9 if config.model.bbox_head.pred_velo else 7
    scale = 0.25 if name == "SMOKE" else 1

    def batch():
        box = torch.tensor([[0, 0.8, 10, 4, 1.6, 1.8, 0.3, 0, 0]])[:, :columns]
        sample = Det3DDataSample(metainfo={**IMAGE, **CAMERA}, gt_instances=car_in_image())
        sample.gt_instances.bboxes *= scale
        sample.gt_instances_3d = InstanceData(
            bboxes_3d=CameraInstance3DBoxes(box, columns),
            labels_3d=torch.tensor([0]),
            attr_labels=torch.tensor([0]),
            centers_2d=torch.tensor([[80.0, 48]]) * scale,
            depths=torch.tensor([10.0]),
        )
        return batch_of(sample)

    found = train_and_predict(build(config), batch, deformable=True)[0].pred_instances_3d
    check_prediction(found.bboxes_3d.tensor, found.scores_3d)


def test_deformable_detr():
    config = stock_config(mmdet, "deformable_detr/deformable-detr_r50_16xb2-50e_coco.py")

    def batch():
        made = batch_of(DetDataSample(metainfo=IMAGE, gt_instances=car_in_image()))
        return {**made, "inputs": made["inputs"]["img"]}

    model = build(config)
    torch.nn.init.normal_(model.level_embed)  # left to `init_weights`, which would download
    found = train_and_predict(model, batch, deformable=True)[0].pred_instances
    check_prediction(found.bboxes, found.scores)
