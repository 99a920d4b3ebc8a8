"""Needs a real NPU, where float16 convolutions hand on their results and gradients as NC1HWC0."""

import pytest
import torch
from torch.nn.functional import conv2d

from driving_ops.bev_pool import plan_splat, splat
from driving_ops_testing.compare import assert_identical

GRID = [1, 1, 4], [0, 0, 0, 16, 16, 4]


def test_splat_between_float16_convolutions(backend):
    if backend.name != "npu":
        pytest.skip("needs an NPU")
    torch_npu = pytest.importorskip("torch_npu")
    points, image = backend.put(torch.rand(1, 1, 32, 4, 6, 3) * 16, torch.randn(1, 32, 4, 6).half())
    plan = plan_splat(points, *GRID)
    weights = backend.put(torch.randn(32, 32, 1, 1).half() / 8)
    formats = set()

    def passed_on(tensor):
        formats.add(int(torch_npu.get_npu_format(tensor)))
        return tensor

    def step(hand_over):
        leaf = image.clone().requires_grad_()
        lifted = conv2d(leaf, weights)
        depth = hand_over(lifted)[None]
        bev = splat(depth, depth.permute(0, 1, 3, 4, 2), plan).flatten(1, 2)
        bev.register_hook(hand_over)
        conv2d(bev, weights).float().sum().backward()
        return bev, leaf.grad

    assert_identical(step(passed_on), step(lambda tensor: tensor.cpu().to(backend.device)))
    if formats <= {0, 1, 2, 30}:
        pytest.skip("this torch_npu made no private format: set allow_internal_format")
