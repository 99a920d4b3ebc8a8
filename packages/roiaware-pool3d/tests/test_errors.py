"""Bad input gets an error that names the cause."""

import pytest
import torch

from driving_ops.roiaware_pool3d import (
    RoIAwarePool3d,
    points_in_boxes_all,
    points_in_boxes_part,
    roiaware_pool3d,
)

SETTINGS = {"out_size": 2, "max_pts_per_voxel": 128, "mode": "max"}
TENSORS = {"rois": torch.ones(2, 7), "pts": torch.ones(5, 3), "pts_feature": torch.ones(5, 4)}
BAD_SETTINGS = [
    ({"mode": 2}, ValueError, "mode must be .* got 2"),
    ({"mode": -1}, ValueError, "mode must be .* got -1"),
    ({"mode": "mean"}, ValueError, "mode must be .* got 'mean'"),
    ({"mode": 1.0}, TypeError, "mode must be"),
    ({"mode": True}, TypeError, "mode must be"),
    ({"out_size": (0, 2, 2)}, ValueError, r"out_size must be .* got \[0, 2, 2\]"),
    ({"out_size": -3}, ValueError, "out_size must be"),
    ({"out_size": (2, 2)}, ValueError, "out_size must have 3 entries"),
    ({"out_size": 2.0}, TypeError, "out_size must be an integer"),
    ({"out_size": (2**24 + 1, 1, 1)}, ValueError, r"out_size must be 1 to 2\^24"),
    ({"out_size": 2**11}, ValueError, r"out_size must be at most 2\^31 - 1"),
    ({"max_pts_per_voxel": 1}, ValueError, "max_pts_per_voxel must be at least 2, got 1"),
    ({"z_origin": "top"}, ValueError, "z_origin must be .* got 'top'"),
    ({"z_origin": None}, ValueError, "z_origin must be"),
]
BAD_TENSORS = [
    ({"pts_feature": torch.ones(3, 4)}, ValueError, r"pts_feature .* N = 5 .* got \[3, 4\]"),
    ({"pts": torch.ones(5, 4)}, ValueError, r"pts must have shape \[N, 3\]"),
    ({"rois": torch.ones(2, 8)}, ValueError, r"rois must have shape \[R, 7\]"),
    ({"rois": torch.ones(7)}, ValueError, r"rois must have shape \[R, 7\]"),
    ({"rois": torch.ones(2, 7).long()}, TypeError, "rois must be float32.* got torch.int64"),
    ({"pts_feature": torch.ones(5, 4).int()}, TypeError, "pts_feature must be float32"),
]


@pytest.mark.parametrize(("change", "error", "message"), BAD_SETTINGS + BAD_TENSORS)
def test_pooling(backend, change, error, message):
    with pytest.raises(error, match=message):
        roiaware_pool3d(**backend.put(TENSORS | SETTINGS | change))


@pytest.mark.parametrize(("change", "error", "message"), BAD_SETTINGS)
def test_module_refuses_settings_when_constructed(change, error, message):
    with pytest.raises(error, match=message):
        RoIAwarePool3d(**SETTINGS | change)


@pytest.mark.parametrize("call", [points_in_boxes_part, points_in_boxes_all])
@pytest.mark.parametrize(
    ("points", "boxes", "message"),
    [
        ((1, 2, 7), (1, 5, 3), r"points must have shape \[B, M, 3\], got \[1, 2, 7\]"),
        ((2, 5, 3), (1, 2, 7), "boxes .* B = 2 as in points"),
        ((5, 3), (2, 7), "points must have shape"),
        ((1, 2**31, 3), (1, 2, 7), r"points must be at most 2\^31 - 1"),
    ],
)
def test_points_in_boxes(backend, call, points, boxes, message):
    one = torch.ones((), device=backend.device)
    with pytest.raises(ValueError, match=message):
        call(one.expand(points), one.expand(boxes))


def test_too_many_points(backend):
    pts = torch.ones((), device=backend.device).expand(2**31, 3)
    with pytest.raises(ValueError, match=r"pts must be at most 2\^31 - 1"):
        roiaware_pool3d(backend.put(TENSORS["rois"]), pts, pts, **SETTINGS)


@pytest.mark.parametrize("edited", range(3))
def test_editing_an_input_before_backward(backend, edited):
    inputs = [tensor.to(backend.device, copy=True) for tensor in TENSORS.values()]
    inputs[2].requires_grad_()
    pooled = roiaware_pool3d(*inputs, **SETTINGS)
    inputs[edited].detach().add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        pooled.sum().backward()
