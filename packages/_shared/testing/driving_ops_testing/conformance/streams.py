"""Calls keep to the current stream, can be captured in a graph, and do not wait for the device."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pytest
import torch
from torch import Tensor

from ..backend import Backend
from ..calls import differentiable, remade, tensors_in
from ..compare import assert_identical
from ..sample import Sample

_SIZE = 100


def _backward(results: Any, inputs: Any) -> tuple[Tensor, ...]:
    """Weights each result by itself: weights made on the host would be copied, which waits."""
    outputs, leaves = differentiable(results), differentiable(inputs)
    weights = [output.detach() + 1 for output in outputs]
    return torch.autograd.grad(outputs, leaves, weights, materialize_grads=True) if outputs else ()


def _step(sample: Sample, inputs: Any) -> list[Tensor]:
    leaves = remade(inputs, lambda tensor: tensor)
    results = sample.call(*leaves)
    return [tensor.detach() for tensor in tensors_in((results, _backward(results, leaves)))]


@contextmanager
def _waiting_raises(runtime: Any) -> Iterator[None]:
    runtime.set_sync_debug_mode("error")
    try:
        yield
    finally:
        runtime.set_sync_debug_mode("default")


class Streams:
    @pytest.fixture
    def runtime(self, backend: Backend) -> Any:
        """torch.cuda or torch.npu."""
        if backend.device.type == "cpu":
            pytest.skip("needs a real device")
        return torch.get_device_module(backend.device)

    @pytest.fixture
    def repeatable_step(self, runtime: Any, sample: Sample, backend: Backend) -> Any:
        """Inputs, and what a step gives for them. Its kernels are then compiled."""
        inputs = backend.put(sample.make(_SIZE))
        draws = runtime.get_rng_state()
        expected = _step(sample, inputs)
        if not torch.equal(draws, runtime.get_rng_state()):
            pytest.skip("draws random numbers")
        return inputs, expected

    def test_stream_is_the_current_one(
        self, runtime: Any, sample: Sample, backend: Backend, repeatable_step: Any
    ) -> None:
        inputs, expected = repeatable_step
        side, ballast = runtime.Stream(), torch.ones(1 << 26, device=backend.device)
        # The first allocations on a stream may wait for the device, which would hide a mistake.
        for delay in (0, 300):
            late = remade(inputs, torch.zeros_like)
            runtime.synchronize()
            with runtime.stream(side):
                for _ in range(delay):
                    ballast.add_(1)
                # A kernel on any other stream would run before these copies, and read zeros.
                for target, source in zip(tensors_in(late), tensors_in(inputs), strict=True):
                    target.detach().copy_(source.detach())
                found = _step(sample, late)
            runtime.synchronize()
            assert_identical(found, expected)
            for tensor in found:
                tensor.zero_()  # the next round may get this memory back

    def test_stream_can_be_captured_in_a_graph(
        self, runtime: Any, sample: Sample, backend: Backend, repeatable_step: Any
    ) -> None:
        if not sample.fixed_shape:
            pytest.skip("the result's shape depends on values")
        inputs, expected = repeatable_step
        graph = runtime.NPUGraph() if backend.kind == "npu" else runtime.CUDAGraph()
        with runtime.graph(graph):
            found = _step(sample, inputs)
        graph.replay()
        assert_identical(found, expected)
        for tensor in tensors_in(inputs):
            if tensor.is_floating_point():
                tensor.detach().mul_(0.75)
        graph.replay()
        assert_identical(found, _step(sample, inputs))

    def test_stream_is_waited_for_only_to_learn_a_length(
        self, runtime: Any, sample: Sample, backend: Backend
    ) -> None:
        inputs = backend.put(sample.make(_SIZE))
        _step(sample, inputs)
        results = sample.call(*inputs)
        with _waiting_raises(runtime):
            _backward(results, inputs)
            if sample.fixed_shape:
                sample.call(*inputs)
            with pytest.raises(RuntimeError, match="synchroniz"):  # the check itself works
                torch.ones(1, device=backend.device).nonzero()
