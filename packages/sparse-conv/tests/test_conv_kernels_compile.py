"""The convolution's and pooling's kernels compile, with the structure that makes them fast."""

import re

import pytest
import torch
from raw_tables import convolve, max_pool, random_table

from driving_ops_testing import compiled_code
from driving_ops_testing.calls import step, strided

pytestmark = pytest.mark.kernel_compile

TABLE = random_table(27, 8)
PRODUCTS = {"convolution_kernel", "weight_gradient_kernel"}
# The instructions of sm_80 and sm_120, of sm_90, and of sm_100.
TENSOR_CORES = re.compile(r"\b(HMMA|HGMMA|UTCHMMA)\b")
ASYNC_COPY_BYTES = re.compile(r"cp\.async\.c[ag]\S* \[.*?\], \[.*?\], (\w+)")


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def leaf(dtype, *shape):
    return torch.empty(shape, dtype=dtype, requires_grad=True)


def assert_gathers_whole_rows(each):
    assert not each.scalar_warnings, f"{each.variant} on {each.release}"
    if "910" in each.chip and each.kernel != "sum_rows_kernel":
        assert min(compiled_code.row_copies_per_wait(each.code)) >= 16


@pytest.mark.parametrize(
    ("inputs", "outputs", "dtype", "tf32"),
    [
        (64, 128, torch.float16, False),
        (5, 16, torch.bfloat16, False),
        (64, 64, torch.float32, False),
        (32, 32, torch.float32, True),
        (4, 16, torch.float64, False),
        slow(4, 16, torch.float16, False),
        slow(70, 71, torch.float16, False),
        slow(70, 71, torch.float32, False),
        slow(70, 71, torch.float32, True),
        slow(256, 256, torch.bfloat16, False),
        slow(256, 256, torch.float32, True),
    ],
    ids=str,
)
def test_convolution(compile_kernels, backend, monkeypatch, inputs, outputs, dtype, tf32):
    if backend.kind == "npu" and (tf32 or dtype == torch.float64):
        pytest.skip("is CUDA's")
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", tf32)
    given = leaf(dtype, 8, inputs), leaf(dtype, outputs, 27, inputs), leaf(dtype, outputs)
    results = compile_kernels.inspect(lambda: step(lambda f, w, b: convolve(f, w, TABLE, b), given))
    products = PRODUCTS if backend.kind == "cuda" else {"gather_kernel"}
    assert {each.kernel for each in results} == {*products, "sum_rows_kernel"}
    for each in results:
        assert_gathers_whole_rows(each)
        assert not re.search(r"\b(ATOMG?|REDG?)\b", each.sass)
        if each.kernel not in PRODUCTS:
            continue
        assert bool(TENSOR_CORES.search(each.sass)) == (tf32 or dtype.itemsize == 2)
        assert ("tf32" in each.code) == tf32
        if inputs % 8 or outputs % 8:
            continue
        loads_ahead = "0x10" in ASYNC_COPY_BYTES.findall(each.code)
        loads_to_registers = 128 in compiled_code.access_bits(each.code, "ld")
        if each.kernel == "convolution_kernel":
            assert loads_ahead
            assert not loads_to_registers
        elif not tf32:  # from sm_90 on, TF32 factors are transposed as they are copied
            assert loads_ahead or loads_to_registers


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [torch.float16, torch.float32], ids=str)
def test_a_weight_with_no_dense_axis(compile_kernels, backend, dtype):
    if backend.kind != "cuda":
        pytest.skip("the NPU's kernels do not read the weight")
    features, weight = torch.empty(8, 128, dtype=dtype), torch.empty(128, 27, 128, dtype=dtype)
    assert compile_kernels(lambda: convolve(features, strided(weight), TABLE))


@pytest.mark.parametrize(
    ("channels", "dtype"),
    [
        (64, torch.float32),
        slow(1, torch.bfloat16),
        slow(80, torch.float16),
        slow(255, torch.float32),
    ],
    ids=str,
)
def test_max_pool(compile_kernels, channels, dtype):
    inputs = [leaf(dtype, 8, channels)]
    results = compile_kernels.inspect(lambda: step(lambda rows: max_pool(rows, TABLE), inputs))
    assert {each.kernel for each in results} == {"max_pool_kernel", "max_pool_backward_kernel"}
    for each in results:
        assert_gathers_whole_rows(each)
