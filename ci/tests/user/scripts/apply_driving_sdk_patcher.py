"""Checks that mmdet's and mmcv's layers give the same results once DrivingSDK has patched them."""

from collections import Counter
from functools import partial

import mx_driving
import torch
from mmcv import ops
from mmdet.models.backbones import ResNet
from mx_driving import dataset, patcher

CALLS = [
    *("npu_add_relu", "npu_max_pool2d", "npu_batch_matmul"),
    *("deform_conv2d", "modulated_deform_conv2d"),
]


def outcome():
    torch.manual_seed(0)
    results = []
    for kind in ("DCN", "DCNv2"):
        deformable = {"dcn": {"type": kind}, "stage_with_dcn": [False, False, False, True]}
        backbone = ResNet(50, base_channels=4, frozen_stages=0, **deformable)
        last = backbone(torch.randn(1, 3, 64, 64))[-1]
        results += [last, *torch.autograd.grad(last.sum(), backbone.layer1[0].conv1.weight)]
    matrices, points = torch.randn(2, 1, 4, 4), torch.randn(2, 5, 4, 1)
    value, levels = torch.randn(1, 6, 2, 4, requires_grad=True), torch.tensor([[2, 3]])
    samples = torch.rand(1, 5, 2, 1, 3, 2), torch.rand(1, 5, 2, 1, 3)
    function = ops.multi_scale_deform_attn.MultiScaleDeformableAttnFunction
    attended = function.apply(value, levels, torch.tensor([0]), *samples, 64)
    return [*results, matrices @ points, attended, *torch.autograd.grad(attended.sum(), value)]


def counted(name, call, *arguments):
    counts[name] += 1
    return call(*arguments)


counts = Counter()
for name in CALLS:
    setattr(mx_driving, name, partial(counted, name, getattr(mx_driving, name)))

expected = outcome()
assert not counts
patcher.default_patcher.apply()
torch.testing.assert_close(outcome(), expected)
assert set(counts) == set(CALLS), counts
assert ops.SubMConv3d is mx_driving.SubMConv3d
assert issubclass(dataset.DynamicDistributedSampler, torch.utils.data.Sampler)
