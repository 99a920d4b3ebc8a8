"""Memory on the CPU."""

import pytest
import torch
from scenes import scene

from driving_ops.roiaware_pool3d import roiaware_pool3d
from driving_ops_testing import memory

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
