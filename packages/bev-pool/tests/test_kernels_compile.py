"""The kernel variants that model sizes and extreme channel counts launch."""

import pytest
import torch

from driving_ops.bev_pool import (
    bev_pool,
    bev_pool_v2,
    bev_pool_v3,
    frustum_points,
    plan_splat,
    splat,
)

pytestmark = pytest.mark.kernel_compile

FRUSTUM = 1, 6, 118, 16, 44
BEVDET = [0.8, 0.8, 20], [-51.2, -51.2, -10, 51.2, 51.2, 10]


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def lifted(channels, dtype):
    shapes = FRUSTUM, (*FRUSTUM[:2], *FRUSTUM[3:], channels)
    return [torch.empty(shape, dtype=dtype, requires_grad=True) for shape in shapes]


def train(bev):
    bev.backward(torch.empty_like(bev))


@pytest.mark.parametrize(
    ("channels", "dtype"), [(80, torch.float32), slow(1, torch.bfloat16), slow(33, torch.float16)]
)
def test_bev_pool(compile_kernels, channels, dtype):
    feat, cells = torch.empty(20000, channels, dtype=dtype), torch.zeros(20000, 4).long()
    names = compile_kernels(lambda: train(bev_pool(feat.requires_grad_(), cells, 1, 1, 360, 360)))
    assert names == {
        "row_cells_kernel",
        "offsets_kernel",
        "prepare_kernel",
        "reduce_kernel",
        "transpose_kernel",
        "gather_kernel",
    }


@pytest.mark.parametrize(
    ("channels", "dtype"),
    [
        (80, torch.float32),
        slow(1, torch.bfloat16),
        slow(33, torch.float16),
        slow(5000, torch.float32),
    ],
)
def test_v2_and_v3(compile_kernels, channels, dtype):
    index, shape = torch.zeros(14000).int(), (1, 1, 32, 32, channels)

    def run():
        train(bev_pool_v2(*lifted(channels, dtype), index, index, index, shape, index, index))
        train(bev_pool_v3(*lifted(channels, dtype), index, index, index, shape))

    expected = {
        "offsets_kernel",
        "prepare_kernel",
        "reduce_kernel",
        "transpose_kernel",
        "covering_sums_kernel",
        "dots_kernel",
    }
    assert compile_kernels(run) == expected


@pytest.mark.parametrize(
    ("channels", "dtype"),
    [(80, torch.float32), (1, torch.bfloat16), (1030, torch.float16), slow(1024, torch.float32)],
)
def test_splat(compile_kernels, channels, dtype):
    def run():
        train(splat(*lifted(channels, dtype), plan_splat(torch.empty(*FRUSTUM, 3), *BEVDET)))

    planning = {"locate_kernel", "ranks_kernel"}
    pooling = {"prepare_kernel", "reduce_kernel", "transpose_kernel", "ray_gradients_kernel"}
    assert compile_kernels(run) == planning | pooling


def test_geometry(compile_kernels):
    rig = torch.empty(1, 6, 3, 3), torch.empty(1, 6, 4, 4), torch.empty(118), (256, 704), (16, 44)

    def run():
        frustum_points(*rig)
        plan_splat(frustum_points(*rig, rig[0], torch.empty(1, 6, 3)), *BEVDET, rounding="trunc")

    assert compile_kernels(run) == {"frustum_kernel", "locate_kernel", "ranks_kernel"}
