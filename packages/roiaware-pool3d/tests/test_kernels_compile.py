"""Every kernel variant that real sizes and extreme channel counts launch compiles."""

import pytest
import torch

from driving_ops.roiaware_pool3d import points_in_boxes_all, points_in_boxes_part, roiaware_pool3d
from driving_ops_testing.compiled_code import assert_no_packed_product

pytestmark = pytest.mark.kernel_compile


PLANES = {"cuda": {"planes_kernel"}, "npu": set()}
MEMBERS = {
    "cuda": {"rank_kernel", "place_kernel"},
    "npu": {"cell_kernel", "offsets_kernel", "point_kernel"},
}


@pytest.mark.parametrize(
    ("mode", "channels", "dtype", "sizes"),
    [
        ("max", 16, torch.float32, (128, 16384, 14)),
        ("avg", 4, torch.float32, (128, 16384, 14)),
        pytest.param("max", 5000, torch.bfloat16, (2, 100, 2), marks=pytest.mark.slow),
        pytest.param("avg", 33, torch.float16, (300, 16384, 2), marks=pytest.mark.slow),
        pytest.param("max", 1, torch.float16, (2, 100, 2), marks=pytest.mark.slow),
    ],
)
def test_pooling_has_no_scalar_code(backend, compile_kernels, mode, channels, dtype, sizes):
    count, points, out_size = sizes
    rois, pts = torch.zeros(count, 7), torch.zeros(points, 3)
    features = torch.zeros(points, channels, dtype=dtype, requires_grad=True)

    def step():
        roiaware_pool3d(rois, pts, features, out_size, 128, mode).sum().backward()

    compiled = compile_kernels.inspect(step)
    own = PLANES[backend.kind] | MEMBERS[backend.kind] | {"shares_kernel"}
    assert {each.kernel for each in compiled} == own | {"reduce_kernel"}
    assert [(each.kernel, line) for each in compiled for line in each.scalar_warnings] == []


def test_points_in_boxes(backend, compile_kernels):
    inputs, planes = (torch.zeros(2, 16384, 3), torch.zeros(2, 128, 7)), PLANES[backend.kind]
    assert compile_kernels(lambda: points_in_boxes_part(*inputs)) == planes | {"first_box_kernel"}
    assert compile_kernels(lambda: points_in_boxes_all(*inputs)) == planes | {"all_boxes_kernel"}


def test_the_box_test_cannot_be_fused(backend, compile_kernels):
    if backend.kind != "cuda":
        pytest.skip("only CUDA packs products")
    inputs = torch.zeros(2, 16384, 3), torch.zeros(2, 128, 7)
    compiled = compile_kernels.inspect(lambda: points_in_boxes_all(*inputs))
    assert_no_packed_product("".join(one.sass for one in compiled if one.kernel != "planes_kernel"))
