"""Memory on the CPU follows the sites, not the grid or the pairs times the channels."""

import pytest
import torch
from scenes import leaves, random_sites

from driving_ops.sparse_conv import conv_map, sparse_conv, submanifold_map
from driving_ops_testing import memory

pytestmark = pytest.mark.memory


@pytest.mark.parametrize("build", [submanifold_map, lambda *sizes: conv_map(*sizes, 2)])
def test_maps_on_a_vast_grid(build):
    coors = random_sites(100_000, (50, 50, 50), 1)
    assert memory.peak_extra_bytes(lambda: build(coors, 2**20, 3)) < 800 * len(coors)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_no_pass_gathers_every_pair(dtype):
    """In a solid block that would take 27 times the features."""
    neighbours = submanifold_map(random_sites(64_000, (40, 40, 40), 1), 40, 3)
    features, weight = (leaf.to(dtype) for leaf in leaves((64_000, 32), (32, 3, 3, 3, 32)))
    grad, as_float32 = torch.ones_like(features), 4 * features.numel()

    def step():
        return torch.autograd.grad(
            sparse_conv(features, weight, neighbours), (features, weight), grad
        )

    step()  # starts the threads and autograd
    assert memory.peak_extra_bytes(step) < 9 * as_float32
