"""Only the gradients that are wanted are computed, and only inputs are kept for them."""

import itertools

import pytest
import torch
from op_inputs import each_op, each_op_with_levels

from driving_ops_testing.calls import differentiable, raw_calls, step, tensors_in
from driving_ops_testing.compare import assert_identical


def wanting(inputs, wanted):
    """New leaves, of which the float tensors numbered in `wanted` need a gradient."""
    fresh = [tensor.detach() for tensor in inputs]
    for index, tensor in enumerate(t for t in fresh if t.is_floating_point()):
        tensor.requires_grad_(index in wanted)
    return fresh


def addresses(tensors):
    return {tensor.data_ptr() for tensor in tensors}


def saved_by(call, inputs):
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(saved.append, lambda _: None):
        call(*inputs)
    return saved


@each_op
@pytest.mark.full_size
def test_every_subset_of_gradients(backend, call, make):
    inputs = backend.put(make(batch=1))
    result, grads = step(call, inputs)
    for count in range(1, len(grads)):
        for wanted in itertools.combinations(range(len(grads)), count):
            expected = result, [grads[index] for index in wanted]
            assert_identical(step(call, wanting(inputs, wanted)), expected)


@each_op_with_levels
@pytest.mark.parametrize(("wanted", "needs_slopes"), [([0], False), ([1], True), ([2], True)])
def test_one_gradient_runs_one_op(backend, call, make, wanted, needs_slopes):
    _, backward = raw_calls(call, wanting(backend.put(make()), wanted))
    assert ("point_grads" in backward.op.name()) == needs_slopes


@each_op
def test_nothing_but_inputs_is_saved(backend, call, make):
    inputs = backend.put(make())
    saved = saved_by(call, inputs)
    assert saved
    assert addresses(saved) <= addresses(inputs)


@each_op_with_levels
def test_the_maps_are_not_saved_for_their_own_gradient(backend, call, make):
    inputs = wanting(backend.put(make()), [0])
    assert addresses(saved_by(call, inputs)) == addresses(inputs[1:])


@each_op
@pytest.mark.full_size
def test_backward_twice_leaves_its_gradient_alone(backend, call, make):
    inputs = backend.put(make())
    result = call(*inputs)
    grad = torch.randn_like(result)
    before = grad.clone()
    first, second = (
        torch.autograd.grad(result, differentiable(inputs), grad, retain_graph=True)
        for _ in range(2)
    )
    assert_identical((grad, second), (before, first))
    assert not addresses(tensors_in(first)) & addresses(tensors_in(second))
