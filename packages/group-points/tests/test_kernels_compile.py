import pytest
import torch

from driving_ops.group_points import ball_query, furthest_point_sample, group_points, knn

pytestmark = pytest.mark.kernel_compile


@pytest.mark.parametrize(
    ("channels", "dtype"),
    [
        (1, torch.bfloat16),
        (4, torch.float32),
        (33, torch.float16),
        (128, torch.float32),
        (5000, torch.float32),
    ],
)
def test_grouping(compile_kernels, channels, dtype):
    features = torch.empty(2, channels, 256, dtype=dtype, requires_grad=True)
    indices = torch.zeros(2, 16, 32, dtype=torch.int32)
    names = compile_kernels(lambda: group_points(features, indices).sum().backward())
    assert names == {
        "group_kernel",
        "transpose_kernel",
        "offsets_kernel",
        "prepare_kernel",
        "reduce_kernel",
    }


@pytest.mark.parametrize("points", [1024, 2048, 20000])
def test_sampling(compile_kernels, backend, points):
    names = compile_kernels(lambda: furthest_point_sample(torch.empty(8, points, 3), 3))
    streaming = "stepping_kernel" if backend.kind == "npu" else "sweeping_kernel"
    assert names == {"resident_kernel" if points <= 2048 else streaming}


def test_ball_query(compile_kernels, backend):
    xyz = torch.empty(8, 20000, 3)
    names = compile_kernels(lambda: ball_query(0, 0.2, 64, xyz, xyz[:, :2048]))
    assert names == {"shortlist_kernel" if backend.kind == "npu" else "ball_kernel"}


def test_knn(compile_kernels):
    xyz = torch.empty(8, 20000, 3)
    assert compile_kernels(lambda: knn(16, xyz, xyz[:, :2048])) == {"shortlist_kernel"}
