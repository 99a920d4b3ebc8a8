"""Values of `bev_iou` and `iou_3d`."""

import math
from functools import partial

import pytest
import torch
from scenes import FLAT, random_boxes

from driving_ops.box_iou import bev_iou, iou_3d
from driving_ops.box_iou.iou import onnx, reference
from driving_ops.box_iou.iou.measure import measure_of
from driving_ops_testing.compare import assert_identical

CAR = (3, -7, 4.6, 1.9, 0.83)
CASES = [
    (CAR, (3, -7, 4.6, 1.9, 0.83 + math.pi), 1),
    (CAR, (3, -7, 1.9, 4.6, 0.83 + math.pi / 2), 1),
    ((10, 5, 1e-6, 200, 0.2), (10, 5, 4, 4, 0.2), 0),
    ((0, 0, 2, 6, 0.3), (0, 0, 6, 2, 0.9), 0.253036),
    ((0, 0, 2, 2, 0), (0, 0, 2, 2, math.pi / 4), math.sqrt(0.5)),
    ((1, 1, 1, 0.5, 0.7), (0, 0, 10, 10, 0.1), 0.005),
    ((0, 0, 2e10, 2e10, 0), (0, 0, 2e10, 2e10, math.pi / 4), math.sqrt(0.5)),
    ((0, 0, 2e-10, 2e-10, 0), (0, 0, 2e-10, 2e-10, math.pi / 4), math.sqrt(0.5)),
]
EXACT_CASES = [
    (CAR, CAR, 1),
    ((40, 20, 5, 1.2, 0.96), (38.77, 20.86, 4.4, 1.1, 0.98), 0),
    ((0, 0, 3, 1, 0), (1, 0, 3, 1, 0), 0.5),
    ((0, 0, 4, 2, 0), (4, 0, 4, 2, 0), 0),
    ((10, 5, -4, 4, 0.2), (10, 5, 4, 4, 0.2), 0),
    ((10, 5, -4, -4, 0.2), (10, 5, -4, -4, 0.2), 0),
    ((0, 0, 0, 0, 0), (0, 0, 0, 0, 0), 0),
    ((3e38, -3e38, 4, 2, 1), (-3e38, 3e38, 4, 2, 2), 0),
    ((3e38, -3e38, 4, 2, 1), (3e38, -3e38, 4, 2, 1), 1),
]


def assert_near(actual, expected, within=2e-6):
    torch.testing.assert_close(actual.cpu().double(), expected.double(), rtol=0, atol=within)


@pytest.mark.parametrize(("cases", "within"), [(CASES, 1e-6), (EXACT_CASES, 0)])
def test_known_values(backend, cases, within):
    a, b, expected = (torch.tensor(column).float() for column in zip(*cases, strict=True))
    for first, second in (backend.put(a, b), backend.put(b, a)):
        for found in (bev_iou(first, second, aligned=True), bev_iou(first, second).diagonal()):
            assert_near(found, expected, within)
            assert ((found >= 0) & (found <= 1)).all()


def test_known_volumes(backend):
    far = [30000, -45000, 10, 0.75, 0.5, 1.75, 0.3]
    a, b = backend.put(
        torch.tensor([[-90, 30, 0, 5, 2, 1.5, 0.4], far]),
        torch.tensor([[-90, 30, 0.25, 5, 2.5, 2, 0.4], far]),
    )
    assert_near(iou_3d(a, b, z_origin="center"), torch.tensor([[0.6, 0], [0, 1]]), 1e-7)
    assert iou_3d(a, b, mode="overlap", aligned=True)[0] == 12.5


def test_every_box_is_exactly_itself(backend):
    boxes = backend.put(random_boxes(200, 1e4))
    assert (iou_3d(boxes, boxes, aligned=True, z_origin="center") == 1).all()


@pytest.mark.parametrize("mode", ["iou", "iof", "overlap"])
@pytest.mark.parametrize("counts", [(19, 3), (5, 70)])
def test_modes_match_the_reference(backend, mode, counts):
    a, b = (random_boxes(count) for count in counts)
    within = 2e-5 if mode == "overlap" else 2e-6
    assert_near(bev_iou(*backend.put(a, b), mode=mode), reference.bev_iou(a, b, mode=mode), within)
    assert_near(iou_3d(*backend.put(a, b), mode=mode), reference.iou_3d(a, b, mode=mode), within)


@pytest.mark.full_size
@pytest.mark.parametrize("counts", [(700, 300), (129, 1000), (1, 257)])
def test_all_pairs_are_the_aligned_ones(backend, counts):
    a, b = backend.put([random_boxes(count, 9) for count in counts])
    aligned = iou_3d(*torch.broadcast_tensors(a[:, None], b), mode="iof", aligned=True)
    assert_identical(iou_3d(a, b, mode="iof"), aligned)


def test_the_result_is_at_least_float32(backend, dtype):
    a, b = random_boxes(9).to(dtype), random_boxes(9)
    wide = dtype == torch.float64
    for aligned in (False, True):
        found = iou_3d(*backend.put(a, b), aligned=aligned)
        assert found.dtype == (torch.float64 if wide else torch.float32)
        assert_near(found, reference.iou_3d(a, b, aligned=aligned), 1e-14 if wide else 2e-6)


@pytest.mark.cpu_only
@pytest.mark.parametrize("size", [1e2, 9e4, 1e6, 1e30])
@pytest.mark.parametrize(("kind", "within"), [(torch.float32, 2e-6), (torch.float64, 1e-14)])
def test_any_finite_yaw(size, kind, within):
    boxes = random_boxes(40).to(kind)
    boxes[::2, 6] *= size / 7
    assert_near(bev_iou(boxes, boxes), reference.bev_iou(boxes, boxes), within)


@pytest.mark.parametrize("value", [math.nan, math.inf, -math.inf])
def test_only_the_numbers_used_can_spoil_a_box(backend, value):
    box = torch.tensor([[1, 2, 3, 4, 2, 1, 0.5]])
    spoiled, box = backend.put(torch.where(torch.eye(7).bool(), value, box), box)
    assert bev_iou(spoiled, box).flatten().tolist() == [0, 0, 1, 0, 0, 1, 0]
    assert not iou_3d(box, spoiled, mode="overlap").any()


def test_five_numbers_are_seven_without_z(backend):
    a, b = backend.put(random_boxes(9), random_boxes(4))
    assert_identical(bev_iou(a[:, FLAT], b[:, FLAT]), bev_iou(a, b))


@pytest.mark.parametrize("shape", [(), (0,), (2, 0), (1, 2, 1, 1, 2, 1, 1)])
def test_aligned_takes_any_leading_shape(backend, shape):
    boxes = backend.put(random_boxes(math.prod(shape)).view(*shape, 7).requires_grad_())
    iou = iou_3d(boxes, boxes, aligned=True)
    assert_identical(iou, torch.ones(shape))
    assert torch.autograd.grad(iou.sum(), boxes)[0].shape == boxes.shape


@pytest.mark.parametrize("counts", [(0, 3), (3, 0), (2, 2)])
def test_all_pairs_have_no_gradient(backend, counts):
    a, b = backend.put([random_boxes(count).requires_grad_() for count in counts])
    for iou in (bev_iou(a, b), iou_3d(a, b)):
        assert iou.shape == counts
        assert not iou.requires_grad


@pytest.mark.parametrize(
    ("call", "shapes", "message"),
    [
        (bev_iou, [(2, 6), (2, 6)], r"boxes_a must have 5 or 7 numbers a box, got shape \[2, 6\]"),
        (iou_3d, [(2, 5), (2, 5)], "boxes_a must have 7 numbers"),
        (bev_iou, [(2, 5), (2, 7)], "boxes_b must have shape .* k = 5"),
        (bev_iou, [(1, 2, 5), (2, 5)], r"boxes_a must have shape \[N, k\]"),
        (partial(bev_iou, aligned=True), [(2, 5), (3, 5)], r"boxes_b .* got \[3, 5\]"),
        (partial(bev_iou, aligned=True), [(), ()], "boxes_a must have 5 or 7"),
        (partial(bev_iou, mode="giou"), [(2, 5), (2, 5)], "mode must be one of .*'giou'"),
        (partial(iou_3d, z_origin=None), [(2, 7), (2, 7)], "z_origin must be one of"),
    ],
)
def test_errors_name_the_cause(backend, call, shapes, message):
    with pytest.raises(ValueError, match=message):
        call(*backend.put([torch.ones(shape) for shape in shapes]))


def test_integer_boxes_are_refused(backend):
    with pytest.raises(TypeError, match=r"boxes_b .* torch\.int64"):
        bev_iou(*backend.put(torch.ones(1, 5), torch.ones(1, 5).long()))


@pytest.mark.cpu_only
@pytest.mark.parametrize("mode", ["iou", "iof", "overlap"])
def test_the_exported_formula_agrees_on_hard_cases(mode):
    a, b, _ = (torch.tensor(column).float() for column in zip(*CASES, *EXACT_CASES, strict=True))
    box = torch.tensor([1, 2, 3, 4, 2, 1, 0.5]).expand(7, 7)
    spoiled = torch.where(torch.eye(7).bool(), math.nan, box)
    solids = torch.cat([spoiled, random_boxes(50)]), torch.cat([box, random_boxes(50)])
    for boxes, z_origin in (((a, b), None), (solids, None), (solids, "center")):
        iou = partial(iou_3d, z_origin=z_origin) if z_origin else bev_iou
        exported = onnx.aligned_iou(*boxes, measure_of(mode, z_origin))
        torch.testing.assert_close(exported, iou(*boxes, mode=mode, aligned=True))
