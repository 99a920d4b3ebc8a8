"""What `bev_nms` keeps."""

import math

import numpy as np
import pytest
import torch
from greedy import greedy_over_our_iou
from scenes import FLAT, random_boxes

from driving_ops.box_iou import bev_nms
from driving_ops.box_iou.bev_nms import reference, tiling


def kept(backend, boxes, scores, threshold, groups=None, **settings):
    boxes, scores, groups = backend.put(torch.as_tensor(boxes), torch.as_tensor(scores), groups)
    found = bev_nms(boxes, scores, threshold, groups=groups, **settings)
    assert found.dtype == torch.int64
    return found.tolist()


def test_areas_that_overflow_half_precision(backend):
    boxes = torch.tensor([[500, 400, 320, 240, 0.5], [504, 400, 320, 240, 0.5]]).half()
    assert kept(backend, boxes, torch.tensor([0.9, 0.8]).half(), 0.5) == [0]


def test_pairs_across_tiles(backend):
    index = torch.arange(130)
    boxes = torch.tensor([0.0, 0, 4, 2, 0]).repeat(130, 1)
    boxes[:, 0] = 10 * (index // 2) + 0.25 * (index % 2)
    assert kept(backend, boxes, -index.float(), 0.5) == index[::2].tolist()
    assert kept(backend, boxes, -index.float(), 0.5, index % 2) == index.tolist()


def test_only_an_iou_above_the_threshold_removes(backend):
    apart = [[40, 20, 5, 1.2, 0.96], [38.77, 20.86, 4.4, 1.1, 0.98]]
    half, equal = [[0.0, 0, 3, 1, 0], [1, 0, 3, 1, 0]], [apart[0]] * 2
    for boxes, threshold in ((apart, 0), (half, 0.5), (equal, 1), (equal, math.inf)):
        assert kept(backend, boxes, [1.0, 2], threshold) == [1, 0]
    assert kept(backend, half, [1.0, 2], 0.49999) == kept(backend, equal, [1.0, 2], 0.99999) == [1]


def test_a_removed_box_removes_nothing(backend):
    boxes = [[x, 0.0, 4, 2, 0] for x in range(5)]
    assert kept(backend, boxes, [5.0, 4, 3, 2, 1], 0.5) == [0, 2, 4]


def test_order_of_scores(backend, dtype):
    lowest = torch.finfo(dtype).min
    scores = [-math.nan, -0.0, math.nan, -math.inf, 2, 0, lowest, math.inf, 2, -0.0, -1]
    found = kept(backend, torch.zeros(11, 5), torch.tensor(scores, dtype=dtype), 0.5)
    assert found == [7, 4, 8, 1, 5, 9, 10, 6, 3, 0, 2]


def test_tied_scores_go_by_index(backend):
    """Long runs of ties, since a sort that is not stable still leaves a short one in order."""
    index = torch.arange(96)
    boxes = torch.tensor([0.0, 0, 4, 2, 0]).repeat(96, 1)
    boxes[:, 0] = 10 * (index % 48)
    expected = [*range(1, 48, 2), *range(0, 48, 2)]
    assert kept(backend, boxes, (index % 2).float(), 0.5) == expected


def test_float64_is_not_rounded(backend):
    if backend.kind == "npu":
        pytest.skip("an NPU has no float64")
    boxes = torch.tensor([[5e8, 0, 3, 1, 0], [5e8 + 1, 0, 3, 1, 0]], dtype=torch.float64)
    scores = torch.tensor([1, 1 + 1e-12], dtype=torch.float64)
    assert kept(backend, boxes, scores, 0.5) == [1, 0]
    assert kept(backend, boxes, scores, 0.5 - 1e-12) == [1]


def test_groups_may_be_any_integers(backend):
    groups = torch.tensor([2**62, 2**62 + 1, -(2**63), 2**24, 2**24 + 1, 2**32, 0, -1, 2**62, -1])
    assert kept(backend, torch.ones(10, 5), torch.ones(10), 0.5, groups) == list(range(8))


def test_unrotated_ignores_yaw(backend):
    boxes = [[0, 0, 8, 1, 0], [0, 0, 8, 1, 1.5], [0, 0, 8, 1, math.nan]]
    assert kept(backend, boxes, [3.0, 2, 1], 0.5) == [0, 1, 2]
    assert kept(backend, boxes, [3.0, 2, 1], 0.5, rotated=False) == [0]


def test_max_kept(backend):
    boxes, scores = random_boxes(20, 5), torch.rand(20)
    everything = reference.bev_nms(boxes, scores, 0.1).tolist()
    for most in (0, np.int64(1), torch.tensor(3), 10**15):
        assert kept(backend, boxes, scores, 0.1, max_kept=most) == everything[: int(most)]


def test_no_boxes(backend):
    assert kept(backend, torch.zeros(0, 7), torch.zeros(0), 0.5, torch.zeros(0).int()) == []


@pytest.mark.rare_kernel
@pytest.mark.parametrize("most", [None, 45])
def test_several_blocks(backend, monkeypatch, most):
    monkeypatch.setattr(tiling, "BLOCK_BOXES", 64)
    monkeypatch.setattr(tiling, "KEPT_SHARES", 2)
    boxes, scores, groups = random_boxes(150, 9), torch.rand(150), torch.randint(2, (150,))
    expected = reference.bev_nms(boxes, scores, 0.15, groups=groups, max_kept=most).tolist()
    assert kept(backend, boxes[:, FLAT], scores, 0.15, groups, max_kept=most) == expected


@pytest.mark.full_size
@pytest.mark.parametrize(
    ("scene", "threshold"),
    [
        ("mixed", 0.1),
        # These vary what only the CPU has: the tree, its shrunken bounds and its threads.
        pytest.param("scattered", 0.2, marks=pytest.mark.cpu_only),
        *(
            pytest.param(scene, threshold, marks=pytest.mark.cpu_only)
            for scene in ("crowded", "lattice", "mixed")
            for threshold in (0, 0.25, 0.8)
        ),
    ],
)
def test_large_scenes(backend, scene, threshold):
    count = {"scattered": 8300, "crowded": 1000}.get(scene, 2200 if backend.emulated else 2500)
    boxes = random_boxes(count, 1 if scene == "crowded" else 50)
    scores, groups = torch.rand(count).round(decimals=3), torch.zeros(count).long()
    if scene == "lattice":
        boxes = (boxes * torch.tensor([0.2, 0.2, 1, 1, 1, 1, 0])).round()
    if scene == "mixed":
        groups = torch.randint(3, (count,)) * 1000
        boxes[:, 3:5] *= torch.randn(count, 2).exp()
        boxes[:12, 0] = 10 ** torch.arange(3.0, 39, 3)
        boxes[12:15, 1], boxes[15:60] = math.nan, 0
    torch.set_num_threads(2)
    expected = greedy_over_our_iou(backend, boxes, scores, threshold, groups)
    assert kept(backend, boxes, scores, threshold, groups if scene == "mixed" else None) == expected


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"boxes": torch.ones(2, 4)}, ValueError, "boxes must have 5 or 7 numbers"),
        ({"scores": torch.ones(3)}, ValueError, "scores must have shape .* N = 2"),
        ({"scores": torch.ones(2).int()}, TypeError, r"scores .* torch\.int32"),
        ({"groups": torch.ones(2)}, TypeError, "groups must be int32 or int64"),
        ({"groups": torch.ones(1).int()}, ValueError, "groups must have shape"),
        ({"iou_threshold": -0.1}, ValueError, "iou_threshold must be at least 0, got -0.1"),
        ({"iou_threshold": math.nan}, ValueError, "iou_threshold .* got nan"),
        ({"max_kept": -1}, ValueError, "max_kept must be at least 0"),
        ({"max_kept": 2.5}, TypeError, "max_kept must be an integer"),
    ],
)
def test_errors_name_the_cause(backend, change, error, message):
    arguments = {"boxes": torch.ones(2, 5), "scores": torch.ones(2), "iou_threshold": 0.5}
    with pytest.raises(error, match=message):
        bev_nms(**backend.put(arguments | change))
