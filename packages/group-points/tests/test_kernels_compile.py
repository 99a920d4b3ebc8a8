"""Every kernel compiles, and the compiled code has the structure that makes it fast."""

import re

import pytest
import torch

from driving_ops.group_points import (
    ball_query,
    furthest_point_sample,
    furthest_point_sample_with_dist,
    group_points,
    grouping_operation,
    knn,
    three_interpolate,
    three_nn,
)
from driving_ops_testing import compiled_code
from driving_ops_testing.compiled_code import assert_no_packed_product

pytestmark = pytest.mark.kernel_compile

XYZ, COUNTS = torch.empty(8, 2048, 3), torch.zeros(2, dtype=torch.int32)
SUMS = {"keys_kernel", "prepare_kernel", "reduce_kernel"}


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.fixture
def compiled(compile_kernels):
    """What each compiler makes of a call: these kernels, with no scalar code on an NPU."""

    def compile_call(call, *names):
        results = compile_kernels.inspect(call)
        assert {each.kernel for each in results} == set(names)
        for each in results:
            assert not each.scalar_warnings, f"{each.variant} on {each.release}"
        return results

    return compile_call


def train(call, features, index_shape, *others):
    indices = torch.zeros(index_shape, dtype=torch.int32)
    return lambda: call(features.requires_grad_(), indices, *others).sum().backward()


def assert_moves_whole_tiles(results):
    """CUDA stores 128 bits at a time, and a 910 starts many row copies before it waits."""
    for each in results:
        if each.kernel == "group_kernel" and each.sass:
            assert compiled_code.access_bits(each.code, "st") == {128}
        elif each.kernel == "group_kernel" and "910" in each.chip:
            assert min(compiled_code.row_copies_per_wait(each.code)) >= 8


def assert_no_barrier(results):
    for each in results:
        assert not re.search(r"\bBAR\b", each.sass)
        assert "bar.sync" not in each.code


@pytest.mark.parametrize(
    ("channels", "dtype"),
    [
        (128, torch.float32),
        slow(1, torch.bfloat16),
        slow(4, torch.float32),
        slow(33, torch.float16),
        slow(80, torch.float32),
        slow(5000, torch.float32),
    ],
)
def test_grouping(compiled, channels, dtype):
    step = train(group_points, torch.empty(2, channels, 256, dtype=dtype), (2, 16, 32))
    results = compiled(step, "transpose_kernel", "group_kernel", *SUMS)
    assert_moves_whole_tiles(results)


@pytest.mark.parametrize(("channels", "samples"), [(32, 16), slow(1, 300), slow(300, 7)])
def test_stacked_grouping(compiled, channels, samples):
    step = train(grouping_operation, torch.empty(256, channels), (16, samples), COUNTS, COUNTS)
    results = compiled(step, "group_kernel", *SUMS)
    if samples % 4 == 0:
        assert_moves_whole_tiles(results)


@pytest.mark.parametrize(
    ("channels", "dtype"), [(256, torch.float32), slow(1, torch.bfloat16), slow(80, torch.float16)]
)
def test_three_interpolate(compiled, channels, dtype):
    features, weight = torch.empty(2, channels, 256, dtype=dtype), torch.empty(2, 512, 3)
    step = train(three_interpolate, features, weight.shape, weight.requires_grad_())
    results = compiled(step, "transpose_kernel", "group_kernel", "weight_gradient_kernel", *SUMS)
    assert_moves_whole_tiles(results)


def test_unaligned_interpolation_stays_in_registers(compiled, backend):
    if backend.kind != "cuda":
        pytest.skip("only CUDA spills")
    features, weight = torch.empty(2, 70, 256), torch.empty(2, 511, 3, requires_grad=True)
    indices = torch.zeros(weight.shape, dtype=torch.int64)

    def step():
        three_interpolate(features, indices, weight).sum().backward()

    for each in compiled(step, "transpose_kernel", "group_kernel", "weight_gradient_kernel"):
        assert not re.search(r"\bSTL\b", each.sass), "registers spill"


def sampling_kernel(backend, points):
    if points <= (2048 if backend.kind == "npu" else 8192):
        return "resident_kernel"
    return "stepping_kernel" if backend.kind == "npu" and points > 65536 else "sweeping_kernel"


@pytest.mark.parametrize(
    "points", [2048, 9000, 65536, 65537, *map(slow, [1, 64, 128, 256, 512, 1024, 4096, 8192])]
)
def test_sampling(compiled, backend, points):
    if backend.kind == "cuda" and points > 9000:
        pytest.skip("CUDA prunes such a cloud")
    xyz = torch.empty(8, points, 3)
    for each in compiled(lambda: furthest_point_sample(xyz, 3), sampling_kernel(backend, points)):
        if backend.kind == "npu" and each.kernel == "sweeping_kernel":
            # Every kernel ends in one such barrier. Another must keep a sweep's loads of distances
            # behind the stores of the sweep before.
            in_memory = each.arguments["nearest"] is not None
            assert in_memory == (points > 32768)
            assert not in_memory or each.code.count("pipe_barrier[<PIPE_ALL>]") > 1


@pytest.mark.parametrize("points", [20000, *map(slow, [40000, 100000, 180000, 2**23])])
def test_pruned_sampling(compiled, backend, points):
    if backend.kind != "cuda":
        pytest.skip("only CUDA prunes")
    xyz = torch.empty(1, points, 3)
    for each in compiled(lambda: furthest_point_sample(xyz, 3), "curve_kernel", "pruning_kernel"):
        assert not re.search(r"\bSTL\b", each.sass), "registers spill"
        if each.kernel == "pruning_kernel":
            assert 128 in compiled_code.access_bits(each.code, "ld")
            # A lone warp has only the barrier between one pick's stores and the next one's loads.
            assert points > 2**17 or each.code.count("bar.sync") == 1


@pytest.mark.parametrize(
    ("points", "dtype"),
    [(512, torch.float32), (512, torch.bfloat16), (4096, torch.float32), slow(8193, torch.float16)],
)
def test_sampling_a_matrix(compiled, backend, points, dtype):
    matrix = torch.empty(1, points, points, dtype=dtype)
    compiled(lambda: furthest_point_sample_with_dist(matrix, 3), sampling_kernel(backend, points))


@pytest.mark.parametrize(
    "clouds", [(XYZ, XYZ), (XYZ[0], XYZ[0], COUNTS, COUNTS)], ids=["batched", "stacked"]
)
def test_ball_query(compiled, backend, clouds):
    kernel = "tile_ball_kernel" if backend.kind == "npu" else "lane_ball_kernel"
    results = compiled(lambda: ball_query(0, 0.2, 64, *clouds), kernel)
    assert_no_barrier(results)
    if backend.kind == "cuda":
        for each in results:
            # With a thread for each centre, no distance or hit passes between threads.
            assert each.arguments["CENTRES"] == 32 * each.arguments["num_warps"]
            assert not re.search(r"\b(SHFL|STS|LDS)\b", each.sass)


@pytest.mark.parametrize(
    "search",
    [
        lambda: furthest_point_sample(XYZ, 3),
        lambda: furthest_point_sample(torch.empty(8, 9000, 3), 3),
        lambda: furthest_point_sample(torch.empty(1, 20000, 3), 3),
        lambda: ball_query(0, 0.2, 64, XYZ, XYZ),
        lambda: knn(16, XYZ),
    ],
    ids=["resident", "sweeping", "pruning", "ball_query", "knn"],
)
def test_squared_distances_cannot_be_fused(compile_kernels, backend, search):
    if backend.kind != "cuda":
        pytest.skip("only CUDA packs products")
    for each in compile_kernels.inspect(search):
        assert_no_packed_product(each.sass)


@pytest.mark.parametrize(
    "search",
    [lambda: knn(16, XYZ), lambda: three_nn(XYZ, XYZ), slow(lambda: knn(200, XYZ))],
    ids=["knn", "three_nn", "many neighbours"],
)
def test_nearest_neighbours(compiled, backend, search):
    kernel = "tile_knn_kernel" if backend.kind == "npu" else "warp_knn_kernel"
    assert_no_barrier(compiled(search, kernel))
