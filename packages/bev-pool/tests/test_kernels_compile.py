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
from driving_ops_testing import compiled_code
from driving_ops_testing.compiled_code import assert_no_packed_product

pytestmark = pytest.mark.kernel_compile

FRUSTUM = 1, 6, 118, 16, 44
BEVDET = [0.8, 0.8, 20], [-51.2, -51.2, -10, 51.2, 51.2, 10]
POOLING = {"prepare_kernel", "reduce_kernel"}
INTERVALS = {"prepare_intervals_kernel", "interval_sums_kernel", "sources_kernel", "terms_kernel"}
GATHERING = POOLING | INTERVALS | {"gather_kernel", "ray_gradients_kernel"}
PLANNING = {
    "locate_kernel",
    "cell_keys_kernel",
    "ranks_kernel",
    "offsets_kernel",
    "intervals_kernel",
}


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def lifted(channels, dtype):
    shapes = FRUSTUM, (*FRUSTUM[:2], *FRUSTUM[3:], channels)
    return [torch.empty(shape, dtype=dtype, requires_grad=True) for shape in shapes]


def train(bev):
    bev.backward(torch.empty_like(bev))


def checked_kernels(compile_kernels, call):
    """The names of what `call` launches, after checking how each was compiled."""
    compiled = compile_kernels.inspect(call)
    for each in compiled:
        assert each.scalar_warnings == (), each.kernel
        if each.chip.startswith("sm_") and each.arguments.get("CHANNELS_FIRST"):
            # A tile of 4 channels has two elements for each thread; only bfloat16 is tried so.
            bits = 32 if each.arguments["CHANNELS"] == 4 else 128
            assert compiled_code.access_bits(each.code, "st") == {bits}
        if not each.chip.startswith("Ascend910"):
            continue
        if each.kernel in GATHERING:
            assert min(compiled_code.row_copies_per_wait(each.code)) >= 8, each.kernel
        if each.kernel == "reduce_kernel":
            assert compiled_code.stores_per_task(each.code) == 1
    return {each.kernel for each in compiled}


@pytest.mark.parametrize(
    ("channels", "dtype"), [(80, torch.float32), slow(1, torch.bfloat16), slow(33, torch.float16)]
)
def test_bev_pool(compile_kernels, channels, dtype):
    feat, cells = torch.empty(20000, channels, dtype=dtype), torch.zeros(20000, 4).long()

    def run():
        train(bev_pool(feat.requires_grad_(), cells, 1, 1, 360, 360))

    others = {"row_cells_kernel", "transpose_kernel", "gather_kernel"}
    assert checked_kernels(compile_kernels, run) == POOLING | others


@pytest.mark.parametrize(
    ("channels", "dtype"),
    [
        (80, torch.float32),
        slow(1, torch.bfloat16),
        slow(33, torch.float16),
        slow(5000, torch.float32),
    ],
)
def test_v2(compile_kernels, channels, dtype):
    index, shape = torch.zeros(14000).int(), (1, 1, 128, 128, channels)

    def run():
        train(bev_pool_v2(*lifted(channels, dtype), index, index, index, shape, index, index))

    others = {"keys_kernel", "offsets_kernel", "transpose_kernel"}
    assert checked_kernels(compile_kernels, run) == POOLING | INTERVALS | others


@pytest.mark.parametrize(("channels", "dtype"), [(80, torch.float32), slow(33, torch.float16)])
def test_v3(compile_kernels, channels, dtype):
    index, shape = torch.zeros(14000).int(), (1, 1, 128, 128, channels)

    def run():
        train(bev_pool_v3(*lifted(channels, dtype), index, index, index, shape))

    others = {"keys_kernel", "offsets_kernel", "transpose_kernel", "terms_kernel"}
    assert checked_kernels(compile_kernels, run) == POOLING | others


@pytest.mark.parametrize(
    ("channels", "dtype"),
    [
        (80, torch.float32),
        slow(1, torch.bfloat16),
        slow(1030, torch.float16),
        slow(1024, torch.float32),
    ],
)
def test_splat(compile_kernels, channels, dtype):
    def run():
        train(splat(*lifted(channels, dtype), plan_splat(torch.empty(*FRUSTUM, 3), *BEVDET)))

    others = {"transpose_kernel", "ray_gradients_kernel"}
    assert checked_kernels(compile_kernels, run) == PLANNING | POOLING | others


def test_geometry(compile_kernels):
    rig = torch.empty(1, 6, 3, 3), torch.empty(1, 6, 4, 4), torch.empty(118), (256, 704), (16, 44)

    def run():
        frustum_points(*rig)
        frustum_points(rig[0], rig[1].double(), *rig[2:])
        plan_splat(frustum_points(*rig, rig[0], torch.empty(1, 6, 3)), *BEVDET, rounding="trunc")

    assert compile_kernels(run) == PLANNING | {"frustum_kernel"}


def test_frustum_points_cannot_be_fused(backend, compile_kernels):
    if backend.kind != "cuda":
        pytest.skip("only CUDA packs products")
    rig = torch.empty(1, 6, 3, 3), torch.empty(1, 6, 4, 4), torch.empty(118), (256, 704), (16, 44)
    for each in compile_kernels.inspect(lambda: frustum_points(*rig)):
        assert_no_packed_product(each.sass)
