"""Autograd, and the modes that training code runs ops under."""

from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import partial
from typing import Any

import pytest
import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.utils._pytree import tree_map_only
from torch.utils.checkpoint import (
    CheckpointPolicy,
    checkpoint,
    create_selective_checkpoint_contexts,
)

from ..backend import Backend
from ..calls import differentiable, remade, step, tensors_in, with_features_as
from ..compare import assert_identical
from ..sample import Sample


def _of_features(sample: Sample, backend: Backend) -> tuple[Callable[..., Any], tuple[Tensor, ...]]:
    """The sample as a function of its differentiable inputs alone, and those in float64."""
    inputs = backend.put(with_features_as(sample.make(1), torch.float64))
    if backend.kind == "npu" or not differentiable(inputs):
        pytest.skip("no float64 features here")
    is_differentiable = [t.requires_grad for t in tensors_in(sample.call(*inputs))]

    def call(*features: Tensor) -> tuple[Tensor, ...]:
        given = iter(features)
        filled = tree_map_only(Tensor, lambda t: next(given) if t.requires_grad else t, inputs)
        results = zip(tensors_in(sample.call(*filled)), is_differentiable, strict=True)
        return tuple(result for result, wanted in results if wanted)

    return call, tuple(differentiable(inputs))


class Training:
    @pytest.mark.full_size
    def test_gradcheck(self, sample: Sample, backend: Backend) -> None:
        assert torch.autograd.gradcheck(*_of_features(sample, backend), fast_mode=True)

    @pytest.mark.full_size
    def test_needs_a_gradient_as_promised(self, sample: Sample, backend: Backend) -> None:
        results = tensors_in(sample.call(*backend.put(sample.make(1))))
        assert any(result.requires_grad for result in results) == (sample.derivatives > 0)

    @pytest.mark.full_size
    def test_second_derivative_is_right_or_refused_as_promised(
        self, sample: Sample, backend: Backend
    ) -> None:
        call, features = _of_features(sample, backend)
        with nullcontext() if sample.derivatives == 2 else pytest.raises(NotImplementedError):
            assert torch.autograd.gradgradcheck(call, features, fast_mode=True)

    @pytest.mark.full_size
    def test_forward_mode_is_right_or_raises(self, sample: Sample, backend: Backend) -> None:
        call, features = _of_features(sample, backend)
        tangents = tuple(torch.randn_like(feature) for feature in features)
        shifted = [
            call(*(f + 1e-7 * sign * t for f, t in zip(features, tangents, strict=True)))
            for sign in (1, -1)
        ]
        expected = [(ahead - behind) / 2e-7 for ahead, behind in zip(*shifted, strict=True)]
        points = tuple(feature.detach() for feature in features)
        with suppress(RuntimeError), forward_ad.dual_level():
            duals = call(*map(forward_ad.make_dual, points, tangents))
            found = [forward_ad.unpack_dual(dual).tangent for dual in duals]
            torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4)
        with suppress(RuntimeError):
            found = list(torch.func.jvp(call, points, tangents)[1])
            torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4)

    @pytest.mark.full_size
    def test_autocast_casts_only_what_is_promised(self, sample: Sample, backend: Backend) -> None:
        inputs = plain = backend.put(sample.make(2))
        if sample.follows_autocast:
            plain = with_features_as(inputs, torch.bfloat16)
            inputs = with_features_as(plain, torch.float32)
        with torch.autocast(backend.device.type, torch.bfloat16):
            results, grads = step(sample.call, inputs)
        if sample.follows_autocast:
            grads = tuple(grad.bfloat16() for grad in grads)
        assert_identical((results, grads), step(sample.call, plain))

    @pytest.mark.full_size
    def test_inference_mode(self, sample: Sample, backend: Backend) -> None:
        inputs = backend.put(sample.make(2))
        with torch.inference_mode():
            results = sample.call(*tree_map_only(Tensor, Tensor.clone, inputs))
        assert_identical(results, sample.call(*inputs))

    @pytest.mark.full_size
    def test_activation_checkpointing(self, sample: Sample, backend: Backend) -> None:
        inputs = backend.put(sample.make(2))
        recomputed = step(lambda *x: checkpoint(sample.call, *x, use_reentrant=False), inputs)
        assert_identical(recomputed, step(sample.call, inputs))

    @pytest.mark.full_size
    def test_selective_checkpointing_that_saves_our_ops(
        self, sample: Sample, backend: Backend
    ) -> None:
        def policy(context: Any, op: Any, *args: Any, **kwargs: Any) -> CheckpointPolicy:
            is_ours = op.namespace == "driving_ops"
            return CheckpointPolicy.MUST_SAVE if is_ours else CheckpointPolicy.PREFER_RECOMPUTE

        inputs, contexts = (
            backend.put(sample.make(2)),
            partial(create_selective_checkpoint_contexts, policy),
        )
        selective = partial(checkpoint, sample.call, use_reentrant=False, context_fn=contexts)
        assert_identical(step(selective, inputs), step(sample.call, inputs))

    @pytest.mark.full_size
    def test_trains_with_indices_from_inference_mode(
        self, sample: Sample, backend: Backend
    ) -> None:
        def from_inference(tensor: Tensor) -> Tensor:
            with torch.inference_mode():
                return tensor if tensor.is_floating_point() else tensor.clone()

        inputs = backend.put(sample.make(2))
        cached = tree_map_only(Tensor, from_inference, inputs)
        assert_identical(step(sample.call, cached), step(sample.call, inputs))

    @pytest.mark.full_size
    def test_meta_tensors(self, sample: Sample) -> None:
        if not sample.fixed_shape:
            pytest.skip("the result's shape depends on values")
        inputs = sample.make(2)
        on_meta = tensors_in(step(sample.call, remade(inputs, lambda tensor: tensor.to("meta"))))
        real = tensors_in(step(sample.call, inputs))
        assert [(t.shape, t.dtype) for t in on_meta] == [(t.shape, t.dtype) for t in real]
        assert all(tensor.is_meta for tensor in on_meta)
