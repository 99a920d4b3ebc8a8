import pytest
import torch
from clouds import on_x_axis

from driving_ops.group_points import three_interpolate, three_nn
from driving_ops.group_points.three_interpolate import reference
from driving_ops_testing import memory
from driving_ops_testing.compare import assert_close


def inputs(batches, channels, points, targets, dtype=torch.float32):
    indices = torch.randint(max(points, 1), (batches, targets, 3))
    return torch.randn(batches, channels, points).to(dtype), indices, torch.rand(indices.shape)


def assert_like_reference(backend, features, indices, weight, terms):
    leaves = backend.put(features.requires_grad_(), weight.requires_grad_())
    result = three_interpolate(leaves[0], backend.put(indices), leaves[1])
    wide = [leaf.detach().double().requires_grad_() for leaf in (features, weight)]
    expected = reference.three_interpolate(wide[0], indices, wide[1])
    assert result.dtype == features.dtype
    assert_close(result, expected, terms=3)
    grad = torch.randn(result.shape).to(features.dtype)
    assert_close(
        torch.autograd.grad(result, leaves, backend.put(grad)),
        torch.autograd.grad(expected, wide, grad.double()),
        terms,
    )


def test_inverse_distance_weights(backend):
    features = backend.put(torch.tensor([[[7.0, 14, 28, 100]]], requires_grad=True))
    distances, indices = three_nn(*backend.put(on_x_axis(0), on_x_axis(1, 2, 4, 9)))
    assert distances.tolist() == [[[1, 2, 4]]]
    assert indices.tolist() == [[[0, 1, 2]]]
    weight = (1 / distances / (1 / distances).sum()).requires_grad_()
    result = three_interpolate(features, indices, weight)
    result.backward()
    assert_close(result, torch.tensor([[[12.0]]]))
    assert_close(features.grad, torch.tensor([[[4.0, 2, 1, 0]]]) / 7)
    assert weight.grad.tolist() == [[[7, 14, 28]]]


@pytest.mark.parametrize(
    ("channels", "points", "targets"),
    [(1, 1, 1), (3, 300, 7), (5, 17, 81), (16, 8, 8), (35, 70, 163)],
)
def test_sizes_across_vector_and_chunk_borders(backend, dtype, channels, points, targets):
    assert_like_reference(backend, *inputs(2, channels, points, targets, dtype), 64)


@pytest.mark.cpu_only
def test_one_cloud_shared_between_threads(backend):
    torch.set_num_threads(5)
    assert_like_reference(backend, *inputs(1, 6, 500, 20001), 256)


@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16])
def test_half_features_keep_float32_weights_and_sums(backend, half):
    features, indices, weight = backend.put(
        torch.ones(1, 1, 1, dtype=half, requires_grad=True),
        torch.zeros(1, 256, 3, dtype=torch.int32),
        torch.tensor([4097.0, -4096, 0]).repeat(1, 256, 1),
    )
    result = three_interpolate(features, indices, weight)
    result.sum().backward()
    assert (result == 1).all()
    assert features.grad.item() == 256


def test_either_gradient_alone(backend):
    features, indices, weight = backend.put(inputs(1, 2, 5, 4))
    both = features.clone().requires_grad_(), weight.clone().requires_grad_()
    expected = torch.autograd.grad(three_interpolate(both[0], indices, both[1]).sum(), both)
    three_interpolate(both[0], indices, weight).sum().backward()
    three_interpolate(features, indices, both[1]).sum().backward()
    assert_close([leaf.grad for leaf in both], expected)


@pytest.mark.cpu_only
def test_second_derivatives():
    features, indices, weight = inputs(1, 2, 4, 3, torch.float64)
    leaves = features.requires_grad_(), weight.double().requires_grad_()
    assert torch.autograd.gradgradcheck(lambda f, w: three_interpolate(f, indices, w), leaves)


@pytest.mark.parametrize("bad", [-1, 5, 2**32])
def test_bad_index(backend, bad):
    features, indices, weight = inputs(2, 3, 5, 90)
    indices[1, 85, 2] = bad
    if backend.accelerated:
        assert_like_reference(backend, features, indices, weight, 64)
        return
    ops, grad = torch.ops.driving_ops, torch.ones(2, 3, 90)
    for call in (
        lambda: three_interpolate(features, indices, weight),
        lambda: ops.three_interpolate_backward(grad, indices, weight, 5),
        lambda: ops.three_interpolate_weight_backward(grad, features, indices),
    ):
        with pytest.raises(IndexError, match=rf"must lie in \[0, 5\), got {bad} in batch 1"):
            call()


@pytest.mark.accelerator_only
@pytest.mark.parametrize("bad", [-1, 2])
def test_a_bad_index_sends_no_gradient_even_of_nan(backend, bad):
    """It makes its target NaN, so a NaN gradient is what comes back there."""
    features, indices, weight = backend.put(
        torch.ones(2, 1, 2, requires_grad=True),
        torch.tensor([[[bad, bad, bad], [0, 1, 1]]] * 2),
        torch.ones(2, 2, 3, requires_grad=True),
    )
    three_interpolate(features, indices, weight).square().sum().backward()
    assert features.grad.tolist() == [[[6, 12]]] * 2
    assert weight.grad.tolist() == [[[0, 0, 0], [6, 6, 6]]] * 2


@pytest.mark.parametrize("sizes", [(0, 2, 3, 4), (2, 0, 3, 4), (2, 2, 3, 0), (2, 2, 0, 0)])
def test_empty_input(backend, sizes):
    assert_like_reference(backend, *inputs(*sizes), 1)


@pytest.mark.parametrize(
    ("indices", "weight", "error", "message"),
    [
        ((1, 4, 2), torch.ones(1, 4, 2), ValueError, r"indices must have shape \[B, N, 3\]"),
        ((2, 4, 3), torch.ones(2, 4, 3), ValueError, "with B = 1 as in features"),
        ((1, 4, 3), torch.ones(1, 5, 3), ValueError, "weight must .* with N = 4 as in indices"),
        ((1, 4, 3), torch.ones(1, 4, 3).int(), TypeError, "weight must be float32"),
    ],
)
def test_errors(indices, weight, error, message):
    with pytest.raises(error, match=message):
        three_interpolate(torch.ones(1, 2, 3), torch.zeros(indices, dtype=torch.int32), weight)


@pytest.mark.cpu_only
@pytest.mark.memory
def test_the_three_gathers_are_not_stored():
    arguments, result_bytes = inputs(2, 128, 512, 2**15), 2**25
    assert memory.peak_extra_bytes(lambda: three_interpolate(*arguments)) < 1.5 * result_bytes
