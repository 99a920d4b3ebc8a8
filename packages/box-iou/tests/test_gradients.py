"""Gradients of the aligned forms."""

import math
from functools import partial

import pytest
import torch
from scenes import crossing_pairs, random_boxes

from driving_ops.box_iou import bev_iou, iou_3d
from driving_ops.box_iou.iou import reference


def gradients(iou, a, b):
    a, b = a.detach().requires_grad_(), b.detach().requires_grad_()
    return torch.stack(torch.autograd.grad(iou(a, b, aligned=True).sum(), (a, b))).cpu()


def test_known_gradient(backend):
    a, b = backend.put(torch.tensor([1, 0.5, 4, 2, 0]), torch.tensor([0.0, 0, 4, 2, 0]))
    assert bev_iou(a, b, aligned=True).item() == pytest.approx(9 / 23)
    expected = [-0.181474, -0.362949, 0.022684, 0.045369, 0.136106]
    assert gradients(bev_iou, a, b)[0].tolist() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("mode", ["iou", "iof", "overlap"])
@pytest.mark.parametrize(
    ("name", "settings"), [("bev_iou", {}), ("iou_3d", {}), ("iou_3d", {"z_origin": "center"})]
)
def test_gradients_match_the_reference(backend, mode, name, settings):
    a, b = crossing_pairs(300)
    a[:20, 3:6] /= 8  # nested
    a[20:40, 0] += 3  # mostly apart
    ours = partial({"bev_iou": bev_iou, "iou_3d": iou_3d}[name], mode=mode, **settings)
    expected = gradients(partial(getattr(reference, name), mode=mode, **settings), a, b)
    torch.testing.assert_close(gradients(ours, *backend.put(a, b)), expected, rtol=1e-4, atol=2e-5)


@pytest.mark.parametrize("z_origin", ["bottom", "center"])
def test_equal_boxes_get_no_gradient(backend, z_origin):
    boxes = backend.put(random_boxes(50, 100))
    assert gradients(partial(iou_3d, z_origin=z_origin), boxes, boxes).abs().max() < 1e-6


def test_a_half_turn_gets_the_slope_of_one_side(backend):
    """No float is exactly a half turn, so the edges cross. The IoU falls by 1.25 a radian."""
    a, b = backend.put(torch.tensor([0, 0, 4, 2, math.pi]), torch.tensor([0.0, 0, 4, 2, 0]))
    assert gradients(bev_iou, a, b)[:, 4].tolist() == pytest.approx([-1.25, 1.25])


def test_float16_gradients_are_those_of_float32_rounded(backend):
    a, b = crossing_pairs(20)
    a[10:, :6] *= 200
    b[10:, :6] *= 200
    a, b = backend.put(a.half(), b.half())
    overlap = partial(iou_3d, mode="overlap")
    found = gradients(overlap, a, b)
    assert torch.equal(found, gradients(overlap, a.float(), b.float()).half())
    assert found[:, :10].isfinite().all()
    assert found[:, 10:].isinf().any()


def test_coinciding_edges_get_the_mean_of_both_sides(backend):
    a, b = torch.tensor([1.0, 0, 0, 4, 2, 1, 0]), torch.tensor([0.0, 0, 0, 4, 2, 1, 0])
    steps, targets = torch.eye(7).double() * 1e-7, b.expand(7, 7)
    ahead, behind = (reference.iou_3d(a + s, targets, aligned=True) for s in (steps, -steps))
    found = gradients(iou_3d, *backend.put(a, b))[0]
    torch.testing.assert_close(found, ((ahead - behind) / 2e-7).float())


@pytest.mark.parametrize("mode", ["iou", "iof", "overlap"])
def test_gradients_are_finite_everywhere(backend, mode):
    odd = [0, -1, 1e-42, 1e-12, 2e-12, 1e-6, 1, math.pi / 2, 9e11, 1e30, 3e38, -3e38, math.inf]
    values = torch.tensor([*odd, math.nan])
    a = values[torch.randint(len(values), (2000, 7))].where(torch.rand(2000, 7) < 0.4, 1)
    b = values[torch.randint(len(values), (2000, 7))].where(torch.rand(2000, 7) < 0.2, a)
    a, b = backend.put(a, b)
    iou = iou_3d(a, b, mode=mode, aligned=True).cpu()
    assert ((iou >= 0) & (iou <= (1e36 if mode == "overlap" else 1))).all()
    found = gradients(partial(iou_3d, mode=mode), a, b)
    assert found.isfinite().all()
    assert not found[:, ~(a.isfinite() & b.isfinite()).all(1).cpu()].any()
