"""Every variant of the maps' kernels compiles for every chip, and the sizes select none."""

import pytest
import torch

from driving_ops.sparse_conv import conv_map, submanifold_map

pytestmark = pytest.mark.kernel_compile

KERNELS = {
    "cuda": {
        *("keys_kernel", "insert_rows_kernel", "neighbours_kernel"),
        *("list_pairs_kernel", "enter_pairs_kernel", "masks_kernel"),
    },
    "npu": {"list_sites_kernel", "list_reached_kernel", "offsets_kernel", "merge_kernel"},
}


@pytest.mark.parametrize(
    ("axes", "dtype", "transposed"),
    [
        (3, torch.int32, False),
        (2, torch.int64, True),
        pytest.param(3, torch.int64, True, marks=pytest.mark.slow),
        pytest.param(2, torch.int32, False, marks=pytest.mark.slow),
    ],
)
def test_maps(backend, compile_kernels, axes, dtype, transposed):
    def build(count, cells, kernel_size, stride, dilation):
        coors = torch.zeros(count, 1 + axes, dtype=dtype)
        submanifold_map(coors, cells, kernel_size, dilation)
        conv_map(coors, cells, kernel_size, stride, 1, dilation, transposed=transposed)

    def build_several():
        build(1000, 1440, 3, 2, 1)
        build(1, 2, 1, 3, 1)
        build(64, 2**19, 5, 1, 16)

    compiled = compile_kernels.inspect(lambda: build(1000, 1440, 3, 2, 1), length=700)
    assert {each.kernel for each in compiled} == KERNELS[backend.kind]
    assert [(each.kernel, line) for each in compiled for line in each.scalar_warnings] == []
    several = compile_kernels.inspect(build_several, length=1)
    assert {each.variant for each in several} == {each.variant for each in compiled}
