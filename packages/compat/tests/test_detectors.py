"""What the models of mmdet3d and mmdet need beyond a stock step, which ci/tests/user takes."""

from pathlib import Path

import mmdet
import mmdet3d
import pytest
import torch
from mmdet.structures import DetDataSample
from mmdet3d.structures import Det3DDataSample, PointData
from mmengine import Config
from mmengine.registry import MODELS, init_default_scope
from mmengine.runner import load_checkpoint
from mmengine.structures import InstanceData

from ci.tests.user.scripts.step_checks import StepWatch, check_prediction, offset_layers, override

pytestmark = [pytest.mark.integration, pytest.mark.usefixtures("two_threads")]


def stock(library, path):
    config = Config.fromfile(Path(library.__file__).parent / ".mim/configs" / path)
    init_default_scope(config.default_scope)
    return config


def train_and_predict(model, batch):
    watch = StepWatch(model)
    losses = model(**model.data_preprocessor(batch(), training=True), mode="loss")
    loss = model.parse_losses(losses)[0]
    loss.backward()
    torch.optim.Adam(model.parameters(), lr=1e-5).step()
    watch.check(loss)
    with torch.no_grad():
        return model.eval().test_step(batch())


def test_cylinder3d_takes_points_past_its_grid(scan):
    """On two strips of the scan, with its heights as the classes."""
    model = MODELS.build(stock(mmdet3d, "cylinder3d/cylinder3d_4xb4-3x_semantickitti.py").model)
    clouds = scan.front[scan.front[:, 1].argsort()].chunk(12)[5:7]
    clouds[0][:2, :3] = torch.tensor([[-60.0, 0, 3], [-60, -1e-9, -5]])

    def batch():
        labels = [(cloud[:, 2] * 4).long() % 19 for cloud in clouds]
        samples = [Det3DDataSample(gt_pts_seg=PointData(pts_semantic_mask=x)) for x in labels]
        return {"inputs": {"points": [cloud.clone() for cloud in clouds]}, "data_samples": samples}

    for cloud, found in zip(clouds, train_and_predict(model, batch), strict=True):
        assert found.pred_pts_seg.pts_semantic_mask.shape == (len(cloud),)
        assert found.pts_seg_logits.pts_seg_logits.isfinite().all()


def test_deformable_detr():
    config = stock(mmdet, "deformable_detr/deformable-detr_r50_16xb2-50e_coco.py")
    model, size = MODELS.build(config.model), (96, 160)
    torch.nn.init.normal_(model.level_embed)  # left to `init_weights`, which would download
    assert offset_layers(model)
    for layer in offset_layers(model):
        torch.nn.init.normal_(layer.weight, std=0.01)  # from zero, which would deform nothing

    def batch():
        car = InstanceData(bboxes=torch.tensor([[60.0, 40, 100, 56]]), labels=torch.tensor([0]))
        image = {"img_shape": size, "ori_shape": size, "scale_factor": (1.0, 1.0)}
        sample = DetDataSample(metainfo=image, gt_instances=car)
        return {"inputs": [torch.rand(3, *size) * 255], "data_samples": [sample]}

    found = train_and_predict(model, batch)[0].pred_instances
    check_prediction(found.bboxes, found.scores)


def test_h3dnets_head_has_a_gradient():
    config = stock(mmdet3d, "h3dnet/h3dnet_8xb3_scannet-seg.py")
    head, count = MODELS.build(config.model.roi_head.bbox_head), 8
    inputs = {"rpn_proposals": torch.rand(1, count, 7)}
    for name in ("aggregated_points", "pred_z_center", "pred_xy_center", "pred_line_center"):
        inputs[name] = torch.rand(1, count, 3)
    for name in ("z", "xy"):
        inputs[f"sem_cls_scores_{name}"] = torch.rand(1, count, 18)
    for name in ("", "_z", "_xy", "_line"):
        inputs[f"aggregated_features{name}"] = torch.randn(1, 128, count, requires_grad=True)
    head(inputs)["center_optimized"].square().sum().backward()
    assert inputs["aggregated_features"].grad.any()
    assert inputs["aggregated_features_line"].grad.any()


def test_seconds_checkpoints_load_in_either_layout(scan, tmp_path, monkeypatch):
    """mmdet3d builds the backbone on mmcv's layers where it finds no spconv."""
    from mmcv import ops
    from mmdet3d.models.layers import sparse_block
    from mmdet3d.models.middle_encoders import sparse_encoder

    config = stock(mmdet3d, "second/second_hv_secfpn_8xb6-80e_kitti-3d-3class.py")
    override(
        config.model, point_cloud_range=[0, -12.8, -3, 25.6, 12.8, 1], sparse_shape=[41, 512, 512]
    )

    def features(model):
        batch = {"inputs": {"points": [scan.front.clone()]}}
        voxels = model.data_preprocessor(batch)["inputs"]["voxels"]
        with torch.no_grad():
            return model.middle_encoder(voxels["voxels"][:, 0], voxels["coors"], 1)

    with monkeypatch.context() as patch:
        for name in ("SubMConv3d", "SparseConv3d"):
            patch.setitem(MODELS.module_dict, name, getattr(ops, name))
        for module in (sparse_block, sparse_encoder):
            for name in ("SparseConvTensor", "SparseSequential"):
                patch.setattr(module, name, getattr(ops, name))
        saved = MODELS.build(config.model)
        expected = features(saved)
    assert expected.any()
    for layout in [(3, 3, 3, 4, 16), (16, 3, 3, 3, 4)]:
        assert saved.middle_encoder.conv_input[0].weight.shape == layout
        torch.save({"state_dict": saved.state_dict()}, tmp_path / "second.pth")
        saved = MODELS.build(config.model)
        load_checkpoint(saved, str(tmp_path / "second.pth"), strict=True)
        torch.testing.assert_close(features(saved), expected)
