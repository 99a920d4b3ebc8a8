"""The CPU's search for neighbours, in scenes where axis-aligned bounds rule out few pairs."""

import math

import pytest
import torch
from greedy import greedy_over_our_iou
from scenes import FLAT, random_boxes

from driving_ops.box_iou import bev_nms
from driving_ops.box_iou.bev_nms.function import Suppress

pytestmark = pytest.mark.cpu_only

KINDS = ["huge", "long", "long in groups", "side by side", "lattice", "any sizes", "far away"]


def scene(kind, count):
    """`(boxes, scores, groups)`, with as many boxes to the hectare at any count."""
    boxes, groups = random_boxes(count, count**0.5)[:, FLAT], torch.zeros(count).long()
    few = boxes[: count // 20]
    if kind == "huge":
        few[:, 2:4] = 1e4
    if kind in ("long", "long in groups"):
        few[:, 2] = 1e4
    if kind == "long in groups":
        groups = torch.randint(4, (count,))
    if kind == "side by side":
        boxes[:, 2:] = torch.tensor([1e4, 1e-3, 0.7])
    if kind == "lattice":
        boxes[:, 2:4] = torch.tensor([0.01, 1e4])
        boxes[:, 4] = 0.7 + torch.randint(4, (count,)) * math.pi / 2
    if kind == "any sizes":
        boxes[:, 2:4] *= 10 ** (4 * torch.rand(count, 2) - 1)
    if kind == "far away":
        boxes = boxes.double() + torch.tensor([1e12, -1e12, 0, 0, 0])
    return boxes, torch.rand(count), groups


def leaves_visited(boxes, scores, groups, threshold):
    visits = torch.zeros(1, dtype=torch.int64)
    Suppress(boxes, scores, threshold, groups, rotated=True, max_kept=None).cpu(visits)
    return visits.item()


@pytest.mark.heavy
@pytest.mark.parametrize("threshold", [0.0, 0.05, 0.7])
@pytest.mark.parametrize("kind", KINDS)
def test_work_grows_with_the_boxes_and_not_with_their_pairs(kind, threshold):
    small, large = (leaves_visited(*scene(kind, count), threshold) for count in (4000, 40000))
    assert 0 < large <= 20 * small


@pytest.mark.parametrize(
    "threshold", [0.3, *(pytest.param(other, marks=pytest.mark.heavy) for other in (0, 0.02, 0.8))]
)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_no_overlap_is_missed(backend, dtype, threshold):
    """Boxes of all shapes, each with near copies whose IoU with it may be anything."""
    boxes = random_boxes(600, 300)[:, FLAT].to(dtype)
    boxes[:, 2:4] *= 10 ** (2.5 * torch.rand(600, 2) - 1)
    boxes = boxes.repeat(4, 1)
    errors = torch.randn(2400, 5) * 10 ** (2 * torch.rand(2400, 1) - 2)
    shift = torch.complex(*(errors[:, :2] * boxes[:, 2:4]).unbind(1)) * (1j * boxes[:, 4]).exp()
    boxes[:, :2] += torch.view_as_real(shift) / 2
    boxes[:, 4] += errors[:, 4] * boxes[:, 2:4].amin(1) / boxes[:, 2:4].amax(1) * 3
    boxes[:, 2:4] *= errors[:, 2:4].exp()
    boxes[::3] = boxes[::3][:, [0, 1, 3, 2, 4]] + torch.tensor([0, 0, 0, 0, math.pi / 2])
    furthest = torch.finfo(dtype).max
    boxes[:4] = torch.tensor([furthest, -furthest, 90, 1, 0.5], dtype=dtype)
    boxes[4:8, 1], boxes[8:40] = math.nan, 0
    scores, groups = torch.rand(2400), torch.randint(2, (2400,))

    # These come first and touch nothing, but their bounds hold everything, which ends the search by
    # place after one round.
    decoys = torch.tensor([0, 0, 1e5, 1e-3, math.pi / 4], dtype=dtype).repeat(256, 1)
    decoys[:, 0] = 2000 + torch.arange(256)
    boxes, scores = torch.cat([boxes, decoys]), torch.cat([scores, torch.full((256,), 2)])
    groups = torch.cat([groups, torch.arange(256) % 2])
    torch.set_num_threads(2)
    expected = greedy_over_our_iou(backend, boxes, scores, threshold, groups)
    assert bev_nms(boxes, scores, threshold, groups=groups).tolist() == expected
    most = len(expected) - 9
    assert (
        bev_nms(boxes, scores, threshold, groups=groups, max_kept=most).tolist() == expected[:most]
    )


@pytest.mark.heavy
def test_80000_boxes_with_a_known_answer():
    """Twins on a grid, under twins of boxes 10 km long. The better of each pair is kept."""
    cells = torch.cartesian_prod(torch.arange(200.0), torch.arange(200.0)) * 6
    boxes = torch.cat([cells, torch.tensor([4, 2, 0.3]).expand(40000, 3)], 1)
    boxes[::20, 2:4] = torch.tensor([1e4, 0.5])
    boxes[::20, 4] = torch.arange(2000) * math.pi / 2000
    scores = torch.randperm(80000).float()
    better = torch.arange(40000) + 40000 * (scores[40000:] > scores[:40000])
    expected = better[scores[better].argsort(descending=True)]
    for threads in (1, 3):
        torch.set_num_threads(threads)
        assert torch.equal(bev_nms(boxes.repeat(2, 1), scores, 0.3), expected)
