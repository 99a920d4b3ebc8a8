"""Results are right, reproducible, and the same for any form of the same input."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pytest
import torch
from torch import Tensor
from torch.utils.data import DataLoader

from ..backend import Backend
from ..calls import (
    detached,
    differentiable,
    gradients,
    remade,
    step,
    strided,
    tensors_in,
    with_features_as,
)
from ..compare import assert_close, assert_close_to_largest, assert_identical
from ..sample import Sample

_THREADED_SIZE = 1000


def assert_like_reference(actual: Any, expected: Any) -> None:
    """`assert_close`, with the tolerance that a sample's short sums need."""
    finite = [t.detach().nan_to_num(0, 0, 0) for t in tensors_in(expected) if t.is_floating_point()]
    scale = max([1.0, *(t.abs().max().item() for t in finite if t.numel())])
    assert_close(actual, expected, terms=4, scale=scale)


def _assert_same_across_threads(sample: Sample, actual: Any, expected: Any) -> None:
    (assert_like_reference if sample.torch_products else assert_identical)(actual, expected)


class Results:
    def test_matches_reference(self, sample: Sample, backend: Backend, dtype: torch.dtype) -> None:
        inputs = with_features_as(sample.make(2), dtype)
        if dtype != torch.float32 and not differentiable(inputs):
            pytest.skip("takes no features")
        results, grads = step(sample.call, backend.put(inputs))
        expected = step(sample.reference, with_features_as(inputs, torch.float64))
        if sample.torch_products and backend.accelerated and dtype.itemsize == 2:
            assert_close_to_largest((results, grads), expected)
        else:
            assert_like_reference((results, grads), expected)
        assert all(tensor.dtype == dtype for tensor in (*differentiable(results), *grads))

    def test_takes_any_strides_and_int64(self, sample: Sample, backend: Backend) -> None:
        inputs = backend.put(sample.make(1))
        expected = step(sample.call, inputs)
        wide = [
            value.long() if isinstance(value, Tensor) and value.dtype == torch.int32 else value
            for value in inputs
        ]
        awkward = remade(wide, strided)
        torch.manual_seed(1)
        results = sample.call(*awkward)
        assert_close((results, gradients(results, awkward, strided)), expected)
        assert all(tensor.is_contiguous() for tensor in tensors_in(results))

    def test_takes_float64_geometry(self, sample: Sample, backend: Backend) -> None:
        inputs = sample.make(1)

        def is_geometry(tensor: Tensor) -> bool:
            return tensor.is_floating_point() and not tensor.requires_grad

        if backend.kind == "npu" or not any(map(is_geometry, tensors_in(inputs))):
            pytest.skip("no float64 geometry here")
        wide = remade(inputs, lambda tensor: tensor.double() if is_geometry(tensor) else tensor)
        expected = step(sample.call, backend.put(inputs))
        assert_like_reference(expected, step(sample.call, backend.put(wide)))

    def test_leaves_its_inputs_alone(self, sample: Sample, backend: Backend) -> None:
        inputs = backend.put(sample.make(1))
        before = remade(inputs, Tensor.clone)
        results, _ = step(sample.call, inputs)
        # Writing to a result must be allowed, and must not show through in an input.
        for tensor in tensors_in(results):
            tensor.fill_(7)
        assert_identical(inputs, before)

    @pytest.mark.cpu_only
    def test_same_bits_at_any_thread_count(self, sample: Sample) -> None:
        inputs = sample.make(_THREADED_SIZE)
        torch.set_num_threads(1)
        expected = step(sample.call, inputs)
        for threads in (2, 5):
            torch.set_num_threads(threads)
            _assert_same_across_threads(sample, step(sample.call, inputs), expected)

    @pytest.mark.accelerator_only
    @pytest.mark.full_size
    @pytest.mark.repetitive
    def test_same_bits_on_every_run(self, sample: Sample, backend: Backend) -> None:
        inputs = backend.put(sample.make(_THREADED_SIZE))
        torch.use_deterministic_algorithms(True)
        try:
            assert_identical(step(sample.call, inputs), step(sample.call, inputs))
        finally:
            torch.use_deterministic_algorithms(False)

    @pytest.mark.full_size
    @pytest.mark.repetitive
    def test_concurrent_python_threads(self, sample: Sample, backend: Backend) -> None:
        def run(inputs: Any) -> Any:
            results = sample.call(*inputs)
            return results, gradients(results, inputs)

        batches = [backend.put(sample.make(size)) for size in (1, 3, 100, _THREADED_SIZE)] * 2
        with ThreadPoolExecutor(4) as pool:
            together = list(pool.map(run, batches))
        assert_identical(together, [run(inputs) for inputs in batches])

    @pytest.mark.cpu_only
    @pytest.mark.integration
    @pytest.mark.filterwarnings("ignore:.*use of fork")
    def test_workers_forked_after_threads_ran(self, samples: list[Sample]) -> None:
        torch.set_num_threads(2)
        jobs: Any = [(sample.call, detached(sample.make(_THREADED_SIZE))) for sample in samples]

        def run(job: Any) -> Any:
            return job[0](*job[1])

        expected = [run(job) for job in jobs]
        loader = DataLoader(
            jobs, None, num_workers=2, collate_fn=run, multiprocessing_context="fork", timeout=120
        )
        for sample, actual, in_parent in zip(samples, loader, expected, strict=True):
            _assert_same_across_threads(sample, actual, in_parent)
