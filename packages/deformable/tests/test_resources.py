"""Memory on the CPU does not grow with the sampled values, and sizes past 2^31 work."""

import pytest
import torch
from op_inputs import (
    assert_same_step,
    convolve,
    each_op_with_levels,
    for_aggregation,
    for_attention,
    for_convolution,
    reference_for,
    trainable,
)

from driving_ops.deformable import deformable_aggregation, multi_scale_deformable_attn
from driving_ops_testing import memory
from driving_ops_testing.calls import differentiable, step, with_features_as

MEGABYTE = 2**20


def scratch_of_passes(call, inputs):
    """The bytes that each pass takes beyond what it returns."""
    result, grads = step(call, inputs)  # starts the threads and autograd
    result, grad = call(*inputs), torch.ones_like(result)
    forward = memory.peak_extra_bytes(lambda: call(*inputs))
    backward = memory.peak_extra_bytes(
        lambda: torch.autograd.grad(result, differentiable(inputs), grad)
    )
    return forward - result.nbytes, backward - sum(grad.nbytes for grad in grads)


@pytest.mark.memory
def test_attention_holds_no_sampled_values():
    """They would take 156 MB."""
    inputs = for_attention(queries=10_000, heads=8, points=8)
    assert max(scratch_of_passes(multi_scale_deformable_attn, inputs)) < 4 * MEGABYTE


@pytest.mark.memory
def test_aggregation_holds_no_sampled_values():
    """They would take 137 MB."""
    inputs = for_aggregation(anchors=900, points=13, cameras=6)
    assert max(scratch_of_passes(deformable_aggregation, inputs)) < 4 * MEGABYTE


@pytest.mark.memory
def test_convolution_never_holds_all_its_columns():
    """They would take 268 MB."""
    inputs = for_convolution(batch=8, channels=(64, 4), size=(96, 164), kernel=(3, 3))
    assert max(scratch_of_passes(convolve, inputs)) < 134 * MEGABYTE


@pytest.mark.large
def test_aggregation_of_more_than_2_to_the_31_terms(backend):
    views, device = (18, 1000, 100, 6), backend.device
    features, locations, weights = trainable(
        torch.ones(18, 24, 256, device=device),
        torch.full((*views, 2), 0.5, device=device),
        torch.ones(*views, 1, 8, device=device),
    )
    shapes, starts = [[[2, 2]]] * 6, [[4 * camera] for camera in range(6)]
    result = deformable_aggregation(features, shapes, starts, locations, weights)
    result.sum().backward()
    assert (result == 600).all()
    assert (features.grad == 25_000).all()
    assert (weights.grad == 32).all()
    assert not locations.grad.any()


@pytest.mark.large
@each_op_with_levels
@pytest.mark.parametrize("batch", [1, 3])
def test_maps_of_more_than_2_to_the_31_elements(backend, call, make, batch):
    """The levels are at the end of each sample. Half saves memory only where it is not widened."""
    small, shapes, starts, *points = make(batch=batch)
    small = small.detach().to(torch.bfloat16 if backend.accelerated else torch.float32)
    unused = 2**31 // small[:, 0].numel() + 1
    maps = small.new_empty(batch, unused + small.shape[1], *small.shape[2:], device=backend.device)
    maps[:, unused:] = small
    others = backend.put(shapes, starts + unused, *points)
    result, (of_maps, *of_points) = step(call, (maps.requires_grad_(), *others))
    exact = with_features_as((small.requires_grad_(), shapes, starts, *points), torch.float64)
    assert_same_step((result, of_maps[:, unused:], of_points), step(reference_for(call), exact))
    assert not any(part.any() for sample in of_maps for part in sample[:unused].split(2**20))


@pytest.mark.large
@each_op_with_levels
def test_a_result_of_more_than_2_to_the_31_elements(backend, call, make):
    """The queries are the last ones. Those before them look outside the map."""
    maps, shapes, starts, *points = make(points=1, depth=128, sizes=((4, 5),))
    inputs = trainable(maps.bfloat16(), shapes, starts, *points)
    expected = reference_for(call)(*(exact := with_features_as(inputs, torch.float64)))
    expected_grads = torch.autograd.grad(expected.sum(), differentiable(exact))
    unused = 2**31 // expected.shape[2] + 1
    for index in (3, 4):
        outside = inputs[index].new_full((1, unused, *inputs[index].shape[2:]), -5)
        inputs[index] = torch.cat([outside, inputs[index]], 1)
    inputs = backend.put(inputs)
    result = call(*inputs)
    of_maps, *of_points = torch.autograd.grad(
        result, differentiable(inputs), torch.ones_like(result)
    )
    found = result[:, unused:], of_maps, [grad[:, unused:] for grad in of_points]
    assert_same_step(found, (expected, expected_grads))
    assert not any(part.any() for part in result[0, :unused].split(2**18))
