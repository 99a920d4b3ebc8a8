"""Every width of an NPU's tiles of gathered rows compiles and is right: each is its own variant."""

from importlib import import_module

import pytest
import torch

from driving_ops_testing.installed import installed_modules

pytestmark = pytest.mark.kernel_compile

WIDTHS = range(16, 129, 16)
GRID = [1, 1, 4], [0, 0, 0, 5, 4, 4]


def features(*shape):
    return torch.randn(shape, requires_grad=True)


def cells(*sizes, count=200):
    return torch.stack([torch.randint(size, (count,)) for size in sizes], 1).int()


def bev_pool(ops, channels):
    return lambda f, g: ops.bev_pool(f, g, 1, 1, 4, 4), features(200, channels), cells(4, 4, 1, 1)


def lifted(ops, channels):
    plan = ops.plan_splat(torch.rand(1, 2, 19, 2, 3, 3) * 5, *GRID)
    return plan, features(1, 2, 19, 2, 3), features(1, 2, 2, 3, channels)


def splat(ops, channels):
    plan, *inputs = lifted(ops, channels)
    return lambda depth, feat: ops.splat(depth, feat, plan), *inputs


def bev_pool_v2(ops, channels):
    plan, *inputs = lifted(ops, channels)
    in_cell, in_depth, in_feat, *intervals = plan.ranks()
    indices = in_depth, in_feat, in_cell, (1, 1, 4, 5, channels), *intervals
    return lambda depth, feat: ops.bev_pool_v2(depth, feat, *indices), *inputs


def group_points(ops, channels):
    return ops.group_points, features(2, channels, 50), torch.randint(50, (2, 9, 8))


def stacked_grouping(ops, channels):
    counts = torch.tensor([40, 50]), torch.tensor([7, 13])
    return ops.grouping_operation, features(90, channels), torch.randint(40, (20, 16)), *counts


def three_interpolate(ops, channels):
    index = torch.randint(30, (2, 70, 3))
    return ops.three_interpolate, features(2, channels, 30), index, features(2, 70, 3)


def roiaware_pool3d(ops, channels):
    def pool(*inputs):
        return [ops.roiaware_pool3d(*inputs, 2, 9, mode) for mode in ("max", "avg")]

    return pool, torch.rand(5, 7) + 1, torch.rand(90, 3) * 3, features(90, channels)


def roipoint_pool3d(ops, channels):
    inputs = torch.rand(1, 90, 3) * 3, features(1, 90, channels), torch.rand(1, 5, 7) + 1
    return lambda *inputs: ops.roipoint_pool3d(*inputs, 20), *inputs


def dynamic_scatter(ops, channels):
    def scatter(*inputs):
        return [ops.dynamic_scatter(*inputs, reduction) for reduction in ("max", "mean")]

    return scatter, features(200, channels), cells(2, 4, 4)


def sparse_layers(ops, channels):
    def layers(coors, rows, weight):
        neighbours = ops.submanifold_map(coors, 9, 3)
        return ops.sparse_conv(rows, weight, neighbours), ops.sparse_max_pool(rows, neighbours)

    coors = cells(2, 9, 9).unique(dim=0)
    return layers, coors, features(len(coors), channels), features(channels, 3, 3, channels)


def deformable_attention(ops, channels):
    levels = torch.tensor([[4, 5], [2, 3]]), torch.tensor([0, 20])
    points = torch.rand(1, 70, 2, 2, 2, 2, requires_grad=True), features(1, 70, 2, 2, 2)
    return ops.multi_scale_deformable_attn, features(1, 26, 2, channels), *levels, *points


def deformable_aggregation(ops, channels):
    levels = torch.tensor([[[4, 5]], [[2, 3]]]), torch.tensor([[0], [20]])
    points = torch.rand(1, 9, 3, 2, 2, requires_grad=True), features(1, 9, 3, 2, 1, 2)
    return ops.deformable_aggregation, features(1, 26, 2 * channels), *levels, *points


CALLS = {
    "driving_ops.bev_pool": [bev_pool, splat, bev_pool_v2],
    "driving_ops.deformable": [deformable_attention, deformable_aggregation],
    "driving_ops.group_points": [group_points, stacked_grouping, three_interpolate],
    "driving_ops.roiaware_pool3d": [roiaware_pool3d, roipoint_pool3d],
    "driving_ops.sparse_conv": [sparse_layers],
    "driving_ops.voxelize": [dynamic_scatter],
}
CASES = [
    # At 32, splat's tile of depths and channels would be square.
    pytest.param(
        module, make, width, marks=() if (make, width) == (splat, 32) else pytest.mark.slow
    )
    for module in installed_modules()
    for make in CALLS.get(module, [])
    for width in WIDTHS
]


@pytest.mark.parametrize(("module", "make", "channels"), CASES)
def test_as_on_cpu(backend, assert_as_on_cpu, module, make, channels):
    if backend.kind != "npu":
        pytest.skip("CUDA's few widths are in the packages' own tests")
    assert_as_on_cpu(*make(import_module(module), channels))
