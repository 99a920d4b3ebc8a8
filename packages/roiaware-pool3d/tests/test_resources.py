"""Memory on the CPU; launches and waits on an accelerator."""

import pytest
import torch
from scenes import scene

from driving_ops.roiaware_pool3d import points_in_boxes_all, points_in_boxes_part, roiaware_pool3d
from driving_ops.roiaware_pool3d._runtime.accelerator.device import device_limits
from driving_ops.roiaware_pool3d.tiling import tile_pairs
from driving_ops_testing import memory
from driving_ops_testing.tiling import assert_launched

MB = 2**20


@pytest.mark.cpu_only
@pytest.mark.memory
@pytest.mark.parametrize("mode", ["max", "avg"])
def test_memory_does_not_follow_the_cap_or_the_overlap(mode):
    # Each of the 16 million pairs is a point that a RoI keeps.
    rois = torch.tensor([0.5, 0.5, 0, 1, 1, 1, 0]).expand(500, 7)
    pts, features = torch.rand(2**15, 3), torch.randn(2**15, 2, requires_grad=True)
    torch.set_num_threads(2)

    def step():
        roiaware_pool3d(rois, pts, features, 4, 10**9, mode).sum().backward()

    assert memory.peak_extra_bytes(step) < 64 * MB


@pytest.mark.cpu_only
@pytest.mark.memory
def test_a_result_too_large_to_allocate_leaves_the_process_usable():
    inputs = scene(4, 50, 8, (2, 2, 2))
    expected = roiaware_pool3d(*inputs, 2, 128, "max")
    with memory.capped(256 * MB), pytest.raises((MemoryError, RuntimeError), match="memory"):
        roiaware_pool3d(*inputs, 1000, 128, "max")
    assert torch.equal(roiaware_pool3d(*inputs, 2, 128, "max"), expected)


@pytest.mark.cpu_only
@pytest.mark.memory
def test_a_fine_grid_costs_nothing_without_rois():
    inputs = scene(0, 50, 8, (1, 1, 1))
    with memory.capped(256 * MB):
        roiaware_pool3d(*inputs, 1000, 128, "max").sum().backward()
    assert not inputs[2].grad.any()


def call_everything(rois, pts, features):
    for mode in ("max", "avg"):
        roiaware_pool3d(rois, pts, features, 2, 3, mode).sum().backward()
    points_in_boxes_part(pts[None], rois[None])
    points_in_boxes_all(pts[None], rois[None])


def test_nothing_waits_for_the_device(log):
    inputs = scene(2, 9, 2, (2, 2, 2))
    log.synchronisations.clear()
    call_everything(*inputs)
    assert log.launches
    assert log.synchronisations == []


def test_no_points_launch_nothing(log):
    call_everything(*scene(2, 0, 2, (2, 2, 2)))
    assert log.launches == []


def test_pooling_launches_its_plan(log):
    inputs = scene(2, 70, 1, (1, 1, 1))
    roiaware_pool3d(*inputs, 1, 2, "avg")
    plan = tile_pairs(1, 70, 2, device_limits(inputs[0].device))
    assert_launched(log.launches[0], plan.split, POINTS=plan.tile_points, BOXES=plan.tile_boxes)
