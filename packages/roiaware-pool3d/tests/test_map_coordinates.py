"""float64 geometry gives the same answers wherever on a map it lies."""

import math
from functools import partial

import pytest
import torch
from comparisons import check_membership, check_pooling, part_and_all, pool_and_gradient
from scenes import clear_of_borders, random_boxes, random_points

from driving_ops.roiaware_pool3d import roipoint_pool3d
from driving_ops.roiaware_pool3d.roipoint_pool3d import reference
from driving_ops_testing.calls import step
from driving_ops_testing.compare import assert_identical

PLACES = torch.tensor([[5e5, 5.4e6, 300], [-2.7e6, -4.3e6, 3.9e6], [0, 0, 0]], dtype=torch.float64)
OUT_SIZE = (3, 2, 1)


@pytest.fixture(autouse=True)
def _needs_float64(backend):
    if backend.kind == "npu":
        pytest.skip("an NPU has no float64")


@pytest.fixture(params=["float64", "float32 points", "float32 boxes"])
def scenes(request):
    """`(points, boxes)` with a sample at each place. Most rows are padding, and some are strays."""
    points = torch.zeros(len(PLACES), 150, 3, dtype=torch.float64)
    boxes = torch.zeros(len(PLACES), 12, 7, dtype=torch.float64)
    points[:, 3:60] = PLACES[:, None] + random_points(57)
    points[:, 0], points[:, 1], points[:, 2] = math.nan, -3e9, math.inf
    boxes[:, :5] = random_boxes(5)
    boxes[:, 2:5, :3] += PLACES[:, None]
    boxes[:, 0, 1], boxes[:, 1, :2] = math.nan, 7e8
    points = points.float() if request.param == "float32 points" else points
    boxes = boxes.float() if request.param == "float32 boxes" else boxes
    cleared = [clear_of_borders(*sample, OUT_SIZE) for sample in zip(boxes, points, strict=True)]
    return torch.stack(cleared), boxes


def test_points_20_cm_apart(backend):
    points = torch.tensor([[[0, 5400000 + y, 0.5] for y in (0, 0.2, 1)]], dtype=torch.float64)
    boxes = torch.tensor([[[0, 5400000.2, 0, 1, 0.1, 1, 0]]], dtype=torch.float64)
    features = torch.tensor([[[1.0], [2], [4]]])
    assert part_and_all(backend, points, boxes)[0].tolist() == [[-1, 0, -1]]
    pooled, grad = pool_and_gradient(backend, boxes[0], points[0], features[0], 1, 9, "avg")
    assert (pooled.item(), grad.flatten().tolist()) == (2, [0, 1, 0])
    rows, _ = roipoint_pool3d(*backend.put(points, features, boxes), 2)
    assert rows.tolist() == [[[[0, 5400000.2, 0.5, 2]] * 2]]


def test_points_in_boxes(backend, scenes):
    assert check_membership(backend, *scenes)[:, 3:60].flatten(1).any(1).all()


@pytest.mark.parametrize(("sample", "mode"), [(0, "max"), (1, "avg")])
def test_pooling_and_its_gradient(backend, scenes, sample, mode):
    points, boxes = (part[sample] for part in scenes)
    features = torch.randn(len(points), 3)
    assert check_pooling(backend, boxes, points, features, OUT_SIZE, 4, mode).any()


def test_point_pooling_and_its_gradients(backend, scenes):
    points, boxes = scenes
    features = torch.randn(*points.shape[:2], 2, requires_grad=True)
    inputs = points.requires_grad_(), features, boxes
    found = step(partial(roipoint_pool3d, num_sampled_points=9), backend.put(inputs))
    assert_identical(found, step(partial(reference.roipoint_pool3d, num_sampled_points=9), inputs))
    _, empty = found[0]
    assert not empty.all(1).any()


@pytest.mark.parametrize("sizes", [(0, 5, 2), (2, 0, 2), (2, 5, 0)])
def test_empty_input(backend, sizes):
    batches, point_count, box_count = sizes
    points = PLACES[0].expand(batches, point_count, 3)
    boxes = torch.ones(batches, box_count, 7, dtype=torch.float64)
    check_membership(backend, points, boxes)
    pooled, empty = roipoint_pool3d(*backend.put(points, points, boxes), 2)
    assert pooled.shape == (batches, box_count, 2, 6)
    assert empty.all()


def test_nothing_waits_for_the_device(device_log):
    points, boxes = PLACES[:1, None].repeat(1, 4, 1), random_boxes(2).double()[None]
    device_log.synchronisations.clear()
    roipoint_pool3d(points, points, boxes, 2)
    assert device_log.launches
    assert device_log.synchronisations == []
