"""mmcv's suppression of upright and rotated boxes, by class too."""

import definitions as theirs
import inputs
import pytest
import torch
from inputs import given
from mmcv import ops


def with_scores(kept_indices):
    def result(boxes, scores):
        kept = kept_indices(boxes, scores)
        return torch.cat([boxes, scores[:, None]], 1)[kept], kept

    return result


@pytest.mark.parametrize("offset", [0, 1])
def test_nms(agree, some, offset):
    scored = inputs.corner_boxes(some(40))[:, :4], torch.rand(some(40))
    expected = with_scores(theirs.greedy(theirs.corner_pair, 0.3, offset=offset))
    agree(given(ops.nms, 0.3, offset), expected, *scored)


def test_nms_rotated_of_nothing():
    dets, kept = ops.nms_rotated(torch.zeros(0, 5), torch.zeros(0), 0.5)
    assert (dets.shape, kept) == ((0, 5), None)


def within_classes(pair):
    """For boxes whose last column is their class."""
    return lambda a, b, **rule: pair(a[:-1], b[:-1], **rule) * (a[-1] == b[-1])


def labelled(boxes, classes=3):
    return torch.cat([boxes, inputs.indices(classes, len(boxes), 1)], 1)


def kept_by_batched_nms(**settings):
    return lambda rows, scores: ops.batched_nms(rows[:, :-1], scores, rows[:, -1], settings)[1]


@pytest.mark.parametrize("clockwise", [True, False])
def test_nms_rotated(agree, clockwise):
    turn, boxes, scores = 1 if clockwise else -1, inputs.bev_boxes(40), torch.rand(40)
    expected = with_scores(theirs.greedy(theirs.bev_pair, 0.2, turn=turn))
    agree(given(ops.nms_rotated, 0.2, None, clockwise), expected, boxes, scores)
    agree(
        lambda rows, scores: ops.nms_rotated(rows[:, :5], scores, 0.2, rows[:, 5], clockwise)[1],
        theirs.greedy(within_classes(theirs.bev_pair), 0.2, turn=turn),
        *(labelled(boxes), scores),
    )


@pytest.mark.parametrize("labels", [[0, 1], torch.tensor([0, 1], dtype=torch.uint8)])
def test_equal_boxes_with_different_labels_both_stay(labels):
    boxes, scores = torch.tensor([[0.0, 0, 4, 2, 0]] * 2), torch.tensor([0.9, 0.8])
    assert ops.nms_rotated(boxes, scores, 0.5, labels)[1].tolist() == [0, 1]


@pytest.mark.parametrize("method", ["nms", ops.nms], ids=["named", "callable"])
@pytest.mark.parametrize("split_thr", [5, 10000])
def test_batched_nms(agree, some, method, split_thr):
    settings = {"type": method, "iou_threshold": 0.3, "split_thr": split_thr, "offset": 1}
    scored = labelled(inputs.corner_boxes(some(60))[:, :4]), torch.rand(some(60))
    by_class = theirs.greedy(within_classes(theirs.corner_pair), 0.3, offset=1)
    agree(kept_by_batched_nms(**settings), by_class, *scored)
    agree(kept_by_batched_nms(**settings, max_num=2), lambda *rows: by_class(*rows)[:2], *scored)

    def confident(rows, scores):
        kept = by_class(rows, scores)
        return kept[scores[kept] > 0.9]

    agree(kept_by_batched_nms(**settings, score_threshold=0.9), confident, *scored)
    together = theirs.greedy(lambda a, b: theirs.corner_pair(a[:4], b[:4], offset=1), 0.3)
    agree(kept_by_batched_nms(**settings, class_agnostic=True), together, *scored)


def test_batched_nms_without_settings_only_sorts():
    boxes, scores = inputs.corner_boxes(3)[:, :4], torch.tensor([0.2, 0.9, 0.5])
    dets, kept = ops.batched_nms(boxes, scores, torch.zeros(3), None)
    assert kept.tolist() == [1, 2, 0]
    assert torch.equal(dets, torch.cat([boxes, scores[:, None]], 1)[kept])


def test_batched_nms_takes_the_scores_that_a_method_gives():
    def demoting(boxes, scores):
        return torch.cat([boxes, scores[:, None] / len(boxes)], 1), torch.arange(len(boxes))

    scores, classes = torch.tensor([0.75, 0.5, 0.5]), torch.tensor([0, 0, 1])
    dets, kept = ops.batched_nms(torch.ones(3, 4), scores, classes, {"type": demoting})
    assert (kept.tolist(), dets[:, 4].tolist()) == ([2, 0, 1], [0.5, 0.375, 0.25])


def test_half_boxes_far_out_in_many_classes_lose_their_duplicates(backend):
    boxes, classes = torch.tensor([[790.0, 790, 800, 800]] * 160).half(), torch.arange(160) % 80
    rows = backend.put(boxes, torch.linspace(1, 0.5, 160).half(), classes)
    dets, kept = ops.batched_nms(*rows, {"iou_thr": 0.5})
    assert (dets.dtype, kept.tolist()) == (torch.float16, list(range(80)))


def test_classes_at_negative_coordinates_do_not_meet(backend):
    boxes = torch.tensor([[10.0, 10, 4, 2, 0], [-5, -5, 4, 2, 0]])
    rows = backend.put(boxes, torch.tensor([0.9, 0.8]), torch.tensor([0, 1]))
    _, kept = ops.batched_nms(*rows, {"type": "nms_rotated", "iou_threshold": 0.5})
    assert kept.tolist() == [0, 1]


def test_half_scores_give_the_same_on_both_sides_of_the_split(backend):
    boxes, scores = inputs.corner_boxes(40)[:, :4], torch.rand(40).half()
    rows = backend.put(boxes, scores, torch.arange(40) % 3)
    whole, split = (
        ops.batched_nms(*rows, {"iou_threshold": 0.3, "split_thr": n}) for n in (41, 40)
    )
    assert whole[0].dtype == torch.float32
    torch.testing.assert_close(split, whole, rtol=0, atol=0)
