"""Every kernel variant that real sizes and extreme channel counts launch compiles."""

import pytest
import torch

from driving_ops.roiaware_pool3d import points_in_boxes_all, points_in_boxes_part, roiaware_pool3d

pytestmark = pytest.mark.kernel_compile


@pytest.mark.parametrize(
    ("mode", "channels", "dtype", "sizes"),
    [
        ("max", 16, torch.float32, (128, 16384, 14)),
        ("avg", 4, torch.float32, (128, 16384, 14)),
        ("max", 5000, torch.bfloat16, (2, 100, 2)),
        ("avg", 33, torch.float16, (2, 100, 2)),
        ("max", 1, torch.float16, (2, 100, 2)),
    ],
)
def test_pooling(compile_kernels, mode, channels, dtype, sizes):
    count, points, out_size = sizes
    rois, pts = torch.zeros(count, 7), torch.zeros(points, 3)
    features = torch.zeros(points, channels, dtype=dtype, requires_grad=True)

    def step():
        roiaware_pool3d(rois, pts, features, out_size, 128, mode).sum().backward()

    assert compile_kernels(step) == {
        "cell_kernel",
        "offsets_kernel",
        "prepare_kernel",
        "reduce_kernel",
    }


def test_points_in_boxes(compile_kernels):
    inputs = torch.zeros(2, 16384, 3), torch.zeros(2, 128, 7)
    assert compile_kernels(lambda: points_in_boxes_part(*inputs)) == {"first_box_kernel"}
    assert compile_kernels(lambda: points_in_boxes_all(*inputs)) == {"all_boxes_kernel"}
