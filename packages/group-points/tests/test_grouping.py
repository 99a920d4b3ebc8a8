import pytest
import torch

from driving_ops.group_points import (
    ball_query,
    gather_points,
    group_points,
    grouping_operation,
    npu_group_points,
)
from driving_ops.group_points._runtime import native
from driving_ops.group_points.group_points import reference
from driving_ops_testing import memory
from driving_ops_testing.compare import assert_close, assert_identical


def assert_groups_like_reference(backend, features, indices, terms):
    leaf = backend.put(features.requires_grad_())
    result = group_points(leaf, backend.put(indices))
    wide = features.detach().double().requires_grad_()
    expected = reference.group_points(wide, indices)
    assert_identical(result, expected.to(features.dtype))
    grad = torch.randn(result.shape).to(features.dtype)
    assert_close(
        torch.autograd.grad(result, leaf, backend.put(grad)),
        torch.autograd.grad(expected, wide, grad.double()),
        terms,
    )


def test_small_example_under_every_name(backend):
    features, indices = backend.put(
        torch.tensor([[[10.0, 11, 12], [20, 21, 22]]]), torch.tensor([[[2, 0], [1, 1]]])
    )
    expected = [[[[12, 10], [11, 11]], [[22, 20], [21, 21]]]]
    assert group_points(features, indices).tolist() == expected
    assert grouping_operation(features, indices).tolist() == expected
    assert gather_points(features, indices[:, 0]).tolist() == [[[12, 10], [22, 20]]]
    with pytest.warns(DeprecationWarning, match="call group_points") as caught:
        assert npu_group_points(features, indices).tolist() == expected
    assert caught[0].filename == __file__


@pytest.mark.integration
@pytest.mark.filterwarnings("error:npu_group_points")
def test_deprecated_name_compiles_without_warning(backend):
    inputs = backend.put(torch.randn(1, 2, 3), torch.tensor([[[2, 0]]]))
    compiled = torch.compile(npu_group_points, fullgraph=True, backend="eager")
    assert_identical(compiled(*inputs), group_points(*inputs))


@pytest.mark.parametrize(
    ("channels", "points", "groups", "size"),
    [(1, 9, 3, 3), (3, 300, 2, 5), (5, 17, 37, 7), (16, 8, 4, 8), (33, 70, 9, 9), (130, 5, 11, 3)],
)
def test_sizes_across_vector_and_tile_borders(backend, dtype, channels, points, groups, size):
    features = torch.randn(2, channels, points).to(dtype)
    assert_groups_like_reference(backend, features, torch.randint(points, (2, groups, size)), 64)


@pytest.mark.full_size
@pytest.mark.parametrize("channels", [1, 4, 35])
def test_padded_balls_of_a_room(backend, scans, channels):
    xyz = scans.rooms(2, 5000)
    indices = ball_query(0, 0.1, 32, *backend.put(xyz, xyz[:, :300])).cpu()
    assert_groups_like_reference(backend, torch.randn(2, channels, 5000), indices, 256)


@pytest.mark.cpu_only
@pytest.mark.parametrize("threads", [1, 5])
def test_large_result_in_recycled_memory(dtype, threads):
    """Only memory that was written before is streamed to, so the kernel is handed some."""
    torch.set_num_threads(threads)
    features = torch.randn(3, 7, 50).to(dtype)
    indices = torch.randint(50, (3, 2**15 // dtype.itemsize + 3, 32), dtype=torch.int32)
    result = torch.ones(3, 9, *indices.shape[1:], dtype=dtype)
    native.call("group_points", features, indices, result[:, 2:])
    assert torch.equal(result[:, 2:], reference.group_points(features, indices))
    assert (result[:, :2] == 1).all()


def test_special_values_are_copied(backend, dtype):
    info = torch.finfo(dtype)
    values = [torch.nan, torch.inf, -torch.inf, -0.0, info.max, info.min, info.tiny / 4, 1.0]
    features = torch.tensor(values, dtype=dtype).repeat(1, 4, 1)
    result = gather_points(*backend.put(features, torch.arange(8)[None])).cpu()
    assert_identical(result, features)
    assert result[..., 3].signbit().all()


@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16])
def test_half_gradients_sum_in_float32(backend, half):
    uses = 300 if backend.interpreted else 4096
    features = backend.put(torch.zeros(1, 2, 2, dtype=half, requires_grad=True))
    group_points(features, backend.put(torch.arange(2).repeat(1, uses, 1))).sum().backward()
    assert features.grad.flatten().tolist() == [uses] * 4


BAD_INDICES = [
    (-1, torch.int32),
    (5, torch.int32),
    (-(2**31), torch.int32),
    (2**31 - 1, torch.int32),
    (-1, torch.int64),
    (2**32, torch.int64),
    (-(2**63), torch.int64),
]


@pytest.mark.cpu_only
@pytest.mark.parametrize(("bad", "index_dtype"), BAD_INDICES)
@pytest.mark.parametrize("place", [0, 127, 128, 302])
def test_bad_index_raises(bad, index_dtype, place):
    indices = torch.zeros(2, 101, 3, dtype=index_dtype)
    indices[1].view(-1)[place] = bad
    message = rf"indices must lie in \[0, 5\), got {bad} in batch 1"
    for channels in (1, 4):
        with pytest.raises(IndexError, match=message):
            group_points(torch.ones(2, channels, 5), indices)
    with pytest.raises(IndexError, match=message):
        torch.ops.driving_ops.group_points_backward(torch.ones(2, 1, 101, 3), indices, 5)


@pytest.mark.accelerator_only
@pytest.mark.parametrize(("bad", "index_dtype"), BAD_INDICES)
def test_bad_index_reads_nan_and_gets_no_gradient(backend, bad, index_dtype):
    indices = torch.tensor([[[1, bad]], [[bad, 3]]], dtype=index_dtype)
    assert_groups_like_reference(backend, torch.randn(2, 3, 5), indices, 1)


def test_any_index_is_outside_no_points(backend):
    features, indices = torch.ones(1, 2, 0), torch.zeros(1, 2, 2, dtype=torch.int32)
    if backend.accelerated:
        assert_groups_like_reference(backend, features, indices, 1)
    else:
        with pytest.raises(IndexError, match=r"\[0, 0\), got 0"):
            group_points(features, indices)


@pytest.mark.parametrize(
    "sizes", [(0, 2, 3, 4, 5), (2, 0, 3, 4, 5), (2, 2, 3, 0, 5), (2, 2, 3, 4, 0), (2, 2, 0, 0, 5)]
)
def test_empty_input(backend, sizes):
    batches, channels, points, groups, size = sizes
    indices = torch.zeros(batches, groups, size, dtype=torch.int32)
    assert_groups_like_reference(backend, torch.ones(batches, channels, points), indices, 1)


def test_editing_indices_before_backward_raises(backend):
    features, indices = backend.put(
        torch.ones(1, 1, 2, requires_grad=True), torch.zeros(1, 1, 1, dtype=torch.int64)
    )
    results = group_points(features, indices), gather_points(features, indices[0])
    indices += 1
    for result in results:
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            result.sum().backward()


def test_second_derivative(backend):
    features, indices = backend.put(
        torch.ones(1, 1, 3, requires_grad=True), torch.tensor([[0, 2, 2]])
    )
    loss = gather_points(features, indices).square().sum()
    (slope,) = torch.autograd.grad(loss, features, create_graph=True)
    assert torch.autograd.grad(slope.sum(), features)[0].tolist() == [[[2, 0, 4]]]


def repeated(*shape, dtype=torch.float32):
    return torch.zeros((), dtype=dtype).expand(shape)


@pytest.mark.parametrize(
    ("features", "indices", "error", "message"),
    [
        (
            (1, 2, 3),
            repeated(1, 2, 2),
            TypeError,
            "indices must be int32 or int64, got torch.float",
        ),
        ((2, 3), (1, 2, 2), ValueError, r"features must have shape \[B, C, N\], got \[2, 3\]"),
        ((1, 2, 3), (1, 2), ValueError, r"indices must have shape \[B, M, S\], got \[1, 2\]"),
        ((1, 2, 3), (2, 2, 2), ValueError, "with B = 1 as in features"),
        ((2, 1, 2**30), (2, 1, 1), ValueError, "points in features must be at most"),
        ((1, 1, 1), (1, 2**16, 2**15), ValueError, "number of indices must be at most"),
    ],
)
def test_errors(features, indices, error, message):
    indices = repeated(*indices, dtype=torch.int32) if isinstance(indices, tuple) else indices
    with pytest.raises(error, match=message):
        group_points(repeated(*features), indices)


def test_gather_points_errors():
    indices = torch.zeros(1, 2, dtype=torch.int32)
    with pytest.raises(ValueError, match=r"indices must have shape \[B, M\], got \[1, 1, 2\]"):
        gather_points(torch.ones(1, 2, 3), indices[None])
    with pytest.raises(ValueError, match=r"\[B, M\] with B = 4 as in features, got \[1, 2\]"):
        gather_points(torch.ones(4, 2, 3), indices)
    with pytest.raises(TypeError, match=r"features must be float32.*got torch\.int64"):
        gather_points(torch.ones(1, 2, 3).long(), indices)


@pytest.mark.full_size
def test_more_than_two_million_slots(backend):
    indices = torch.randint(1000, (1, 2**15 + 1, 65), dtype=torch.int32)
    assert_groups_like_reference(backend, torch.randn(1, 2, 1000), indices, 2500)


@pytest.mark.large
def test_result_of_more_than_2_to_the_31_elements(backend):
    features = backend.put(torch.randn(1, 1025, 64, dtype=torch.float16, requires_grad=True))
    indices = backend.put(torch.randint(64, (1, 2**15, 64), dtype=torch.int32))
    result = group_points(features, indices)
    assert result.numel() > 2**31
    assert_identical(result[:, -2:], reference.group_points(features[:, -2:], indices))
    grad = result.detach().zero_()
    grad[0, -1, -1, -1] = 1
    (found,) = torch.autograd.grad(result, features, grad)
    assert found.nonzero().tolist() == [[0, 1024, indices[0, -1, -1].item()]]


@pytest.mark.cpu_only
@pytest.mark.memory
def test_result_too_large_to_allocate_fails_cleanly():
    features, indices = torch.ones(1, 4096, 2), repeated(1, 2**15, 2**15, dtype=torch.int32)
    with memory.capped(2**28), pytest.raises(RuntimeError, match="allocate memory"):
        group_points(features, indices)
    assert group_points(features, indices[:, :1, :1]).sum() == 4096
