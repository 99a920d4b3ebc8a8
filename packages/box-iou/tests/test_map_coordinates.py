"""float64 boxes give the same answers wherever on a map they lie."""

from functools import partial

import pytest
import torch
from greedy import greedy_over_our_iou
from scenes import crossing_pairs, random_boxes

from driving_ops.box_iou import bev_iou, bev_nms, iou_3d
from driving_ops.box_iou.bev_nms import reference as nms_reference
from driving_ops.box_iou.iou import reference
from driving_ops_testing.calls import step
from driving_ops_testing.compare import assert_identical

PLACE = torch.tensor([-5e5, 5.4e6, 3.9e6, 0, 0, 0, 0], dtype=torch.float64)


@pytest.fixture(autouse=True)
def _needs_float64(backend):
    if backend.kind == "npu":
        pytest.skip("an NPU has no float64")


def on_map(boxes):
    """The boxes at `PLACE`, and exactly the same ones moved back."""
    far = boxes.double() + PLACE
    return far, far - PLACE


@pytest.mark.parametrize("aligned", [False, True])
@pytest.mark.parametrize("iou", [bev_iou, partial(iou_3d, z_origin="center")], ids=["bev", "3d"])
def test_values_and_gradients_keep_every_bit(backend, iou, aligned):
    far, near = (
        step(partial(iou, aligned=aligned), backend.put([b.requires_grad_(aligned) for b in pair]))
        for pair in zip(*map(on_map, crossing_pairs(20)), strict=True)
    )
    assert far[0].any()
    assert_identical(far, near)


def test_float32_boxes_do_not_round_float64_ones(backend):
    a, b = (on_map(boxes)[0] for boxes in crossing_pairs(20))
    found = iou_3d(*backend.put(a, b.float())).cpu()
    torch.testing.assert_close(found, reference.iou_3d(a, b.float()), rtol=0, atol=1e-13)


def test_suppression(backend):
    far, near = on_map(random_boxes(40, 4))
    scores = torch.rand(40)
    expected = nms_reference.bev_nms(near, scores, 0.2)
    assert_identical(bev_nms(*backend.put(far, scores), 0.2), expected)


@pytest.mark.cpu_only
@pytest.mark.parametrize("threshold", [0, 0.3])
@pytest.mark.parametrize("scale", [1, 0.01])
def test_the_search_finds_boxes_that_float32_cannot_tell_apart(backend, scale, threshold):
    boxes = random_boxes(2000, 40)
    boxes[:, :6] *= scale
    (far, near), scores = on_map(boxes), torch.rand(2000)
    expected = greedy_over_our_iou(backend, near, scores, threshold, torch.zeros(2000))
    assert bev_nms(far, scores, threshold).tolist() == expected


class AlignedIoU(torch.nn.Module):
    def forward(self, a, b):
        return iou_3d(a, b, aligned=True)


@pytest.mark.cpu_only
@pytest.mark.integration
@pytest.mark.filterwarnings("ignore")
def test_onnx(tmp_path):
    pytest.importorskip("onnx")
    onnxruntime = pytest.importorskip("onnxruntime")
    (a, near_a), (b, near_b) = map(on_map, crossing_pairs(20))
    path = tmp_path / "iou.onnx"
    torch.onnx.export(AlignedIoU().eval(), (a, b), path, input_names=["a", "b"], dynamo=False)
    (found,) = onnxruntime.InferenceSession(path).run(None, {"a": a.numpy(), "b": b.numpy()})
    expected = reference.iou_3d(near_a, near_b, aligned=True)
    torch.testing.assert_close(torch.from_numpy(found), expected, rtol=0, atol=1e-13)
