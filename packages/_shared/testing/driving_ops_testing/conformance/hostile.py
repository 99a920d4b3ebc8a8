"""Damaged input gets the reference's result or a documented error, from public and raw calls."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import pytest
import torch

from .. import memory
from ..backend import Backend
from ..calls import differentiable, gradients, raw_calls, remade, with_features_as
from ..sample import Sample
from .errors import DOCUMENTED, assert_deliberate
from .results import assert_like_reference


@contextmanager
def _documented_errors(backend: Backend) -> Iterator[None]:
    try:
        with nullcontext() if backend.accelerated else memory.capped(2**30):
            yield
    except DOCUMENTED as error:
        assert_deliberate(error)
    except MemoryError:
        pass
    except RuntimeError as error:
        if not any(cause in str(error) for cause in ("allocate memory", "overflow")):
            raise


class Hostile:
    def test_rejects_non_tensors(self, sample: Sample) -> None:
        inputs = sample.make(1)
        for index in range(len(inputs)):
            with pytest.raises(TypeError, match="str"):
                sample.call(*inputs[:index], "points", *inputs[index + 1 :])

    def test_rejects_mixed_devices(self, sample: Sample, backend: Backend) -> None:
        first, *others = sample.make(1)
        if not others:
            pytest.skip("takes one input")
        elsewhere = "meta" if backend.device.type == "cpu" else "cpu"
        with pytest.raises(ValueError, match="device"):
            sample.call(backend.put(first), *remade(others, lambda tensor: tensor.to(elsewhere)))

    def test_damaged_public_input(self, sample: Sample, backend: Backend) -> None:
        pytest.importorskip("hypothesis")
        from hypothesis import given

        from .damage import one_damaged

        @given(one_damaged(sample.make(1), []))
        def check(inputs: list[Any]) -> None:
            on_device = backend.put(inputs)
            try:
                results = sample.call(*on_device)
            except DOCUMENTED as error:
                assert_deliberate(error)
                return
            if differentiable(results):
                gradients(results, on_device)
            if not sample.well_posed(*inputs):
                return
            try:
                expected = sample.reference(*with_features_as(inputs, torch.float64))
            except (IndexError, RuntimeError):
                # Accelerators read NaN at a bad index, which each package tests for itself.
                if backend.accelerated:
                    return
                raise
            assert_like_reference(results, expected)

        check()

    def test_damaged_raw_arguments(self, sample: Sample, backend: Backend) -> None:
        pytest.importorskip("hypothesis")
        from hypothesis import given

        from .damage import HUGE, one_damaged

        huge = [] if backend.accelerated else HUGE
        calls = raw_calls(sample.call, backend.put(sample.make(1)))
        if not calls:
            pytest.skip("is made of torch's own ops")

        def drive(op: Any, arguments: tuple[Any, ...]) -> None:
            once = one_damaged(arguments, huge)

            @given(once | once.flatmap(lambda damaged: one_damaged(damaged, huge)))
            def check(damaged: list[Any]) -> None:
                with _documented_errors(backend), torch.no_grad():
                    op(*damaged)

            check()

        for op, arguments in dict(calls).items():
            drive(op, arguments)
