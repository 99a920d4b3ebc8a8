"""The migration guide's replacements for point-in-box calls, run as the page prints them."""

import re

import pytest
import torch

from ci.workspace import ROOT
from driving_ops import roiaware_pool3d


def ported(call, points, boxes):
    """Evaluates the replacement in the table row that starts with `call`."""
    guide = (ROOT / "docs/migrating.md").read_text()
    (replacement,) = re.findall(rf"^\| `{call}\(.*?\|.*?`(points_in\w+\(.*?)`", guide, re.MULTILINE)
    names = {"torch": torch, "points": points, "boxes": boxes}
    return eval(replacement, {**vars(roiaware_pool3d), **names})


def centred(boxes):
    return boxes + torch.eye(7)[2] * boxes[:, 5:6] / 2


def inside(points, centred_boxes):
    """[points, boxes], with the ground plane as complex numbers."""
    boxes = centred_boxes.double()
    offset = points[:, None].double() - boxes[:, :3]
    local = torch.complex(offset[..., 0], offset[..., 1]) * torch.exp(-1j * boxes[:, 6])
    within_sides = (torch.view_as_real(local).abs() < boxes[:, 3:5] / 2).all(2)
    return within_sides & (offset[..., 2].abs() <= boxes[:, 5] / 2)


@pytest.fixture
def points(scans):
    return scans.front[:, :3]


def test_driving_sdk_points_in_box_takes_z_at_the_centre(scans, points):
    found = ported("points_in_box", points[None], centred(scans.boxes)[None])[0] >= 0
    assert torch.equal(found, inside(points, centred(scans.boxes)).any(1))
    # One return of the KITTI sample lies 3e-6 outside a side face.
    widened = centred(scans.boxes) + torch.tensor([0, 0, 0, 2e-5, 2e-5, 0, 0])
    with_margin = ported("points_in_box", points[None], widened[None])[0] >= 0
    assert scans.name != "real" or (found.sum(), with_margin.sum()) == (4982, 4983)


def test_driving_sdk_points_in_boxes_all_takes_z_at_the_bottom(scans, points):
    found = ported("points_in_boxes_all", points[None], scans.boxes[None])[0]
    assert torch.equal(found.bool(), inside(points, centred(scans.boxes)))


def test_openpcdet_points_in_boxes_gpu_takes_z_at_the_centre(scans, points):
    found = ported("points_in_boxes_gpu", points[None], centred(scans.boxes)[None])[0] >= 0
    assert torch.equal(found, inside(points, centred(scans.boxes)).any(1))


def test_openpcdet_points_in_boxes_cpu_has_a_margin_at_the_sides_only():
    points = torch.tensor([[2.009, 0, 0], [2.011, 0, 0], [0, -1.009, 0], [0, 0, 1.001]])
    boxes = torch.tensor([[0.0, 0, 0, 4, 2, 2, 0]])
    assert ported("points_in_boxes_cpu", points, boxes).tolist() == [[1, 0, 1, 0]]
