"""Every kernel compiles, to vector code. Sizes and modes make no variants."""

import pytest
import torch

from driving_ops.box_iou import bev_nms, iou_3d

pytestmark = pytest.mark.kernel_compile


@pytest.fixture(params=["float32", pytest.param("float64", marks=pytest.mark.slow)])
def boxes(request, backend):
    if request.param == "float64" and backend.kind == "npu":
        pytest.skip("an NPU has no float64")
    return torch.zeros(4096, 7, dtype=getattr(torch, request.param), requires_grad=True)


def vector_kernels(compiled):
    assert [(one.kernel, one.scalar_warnings) for one in compiled if one.scalar_warnings] == []
    return {one.kernel for one in compiled} - {"planes_kernel"}  # which only CUDA has


def test_pairwise(compile_kernels, boxes):
    compiled = compile_kernels.inspect(lambda: iou_3d(boxes, boxes[:30]))
    assert vector_kernels(compiled) == {"pairwise_kernel"}


def test_aligned(compile_kernels, boxes):
    compiled = compile_kernels.inspect(lambda: iou_3d(boxes, boxes, aligned=True).sum().backward())
    assert vector_kernels(compiled) == {"aligned_kernel", "aligned_backward_kernel"}


def test_suppression(compile_kernels, boxes):
    compiled = compile_kernels.inspect(lambda: bev_nms(boxes, boxes[:, 0], 0.5), length=1)
    assert vector_kernels(compiled) == {"earlier_kernel", "within_kernel", "greedy_kernel"}
