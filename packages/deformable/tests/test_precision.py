"""Mixed dtypes, autocast and TF32: places are never rounded to the features' precision."""

from functools import partial

import pytest
import torch
from op_inputs import (
    assert_as_reference,
    assert_same_step,
    convolve,
    each_op_with_levels,
    for_convolution,
    reference_for,
    trainable,
)
from probes import each_probe

from driving_ops_testing.calls import differentiable, step, with_features_as
from driving_ops_testing.compare import (
    assert_close_to_largest,
    assert_identical,
    without_tf32,
)

HALF, BRAIN, SINGLE, DOUBLE = torch.float16, torch.bfloat16, torch.float32, torch.float64


def skip_without(backend, *dtypes):
    if DOUBLE in dtypes and backend.kind == "npu":
        pytest.skip("an NPU has no float64")


def in_dtypes(inputs, dtypes):
    """The float tensors among `inputs` take `dtypes` in turn."""
    left = iter(dtypes)
    return trainable(*(t.to(next(left)) if t.is_floating_point() else t for t in inputs))


def assert_dtypes_follow_the_inputs(inputs, result, grads):
    assert result.dtype == inputs[0].dtype
    assert [grad.dtype for grad in grads] == [leaf.dtype for leaf in differentiable(inputs)]


@each_op_with_levels
@pytest.mark.parametrize(
    "dtypes",
    [
        (HALF, SINGLE, SINGLE),
        (BRAIN, SINGLE, BRAIN),
        (SINGLE, HALF, BRAIN),
        (BRAIN, DOUBLE, SINGLE),
        (DOUBLE, SINGLE, HALF),
    ],
    ids=str,
)
def test_each_float_has_its_own_dtype(backend, call, make, dtypes):
    skip_without(backend, *dtypes)
    inputs = in_dtypes(make(), dtypes)
    assert_as_reference(backend, call, inputs)
    assert_dtypes_follow_the_inputs(inputs, *step(call, backend.put(inputs)))


@pytest.mark.parametrize(
    "dtypes",
    [(HALF, SINGLE, HALF, SINGLE, SINGLE), (SINGLE, DOUBLE, SINGLE, HALF, BRAIN)],
    ids=str,
)
@pytest.mark.full_size
def test_convolution_mixes_dtypes(backend, dtypes):
    skip_without(backend, *dtypes)
    inputs = in_dtypes(for_convolution(), dtypes)
    result, grads = step(convolve, backend.put(inputs))
    assert_dtypes_follow_the_inputs(inputs, result, grads)
    expected = step(reference_for(convolve), with_features_as(inputs, DOUBLE))
    # Every gradient comes from the columns, so none is more precise than the features.
    found = [t.to(dtypes[0]) if t.itemsize > result.itemsize else t for t in (result, *grads)]
    (assert_close_to_largest if dtypes[0] == HALF else assert_same_step)(found, expected)


@each_probe
@pytest.mark.parametrize("autocast", [False, True], ids=["plain", "autocast"])
@pytest.mark.parametrize(
    ("features", "places", "fraction"),
    [(HALF, SINGLE, 2**-10), (BRAIN, SINGLE, 2**-10), (SINGLE, DOUBLE, 2**-40)],
    ids=str,
)
def test_a_place_keeps_its_precision(backend, probe, autocast, features, places, fraction):
    """The features' dtype would round the place to column 1000, where the map is zero."""
    skip_without(backend, places)
    image = torch.zeros(1, 1024, dtype=features)
    image[0, 1001] = 1
    place = torch.tensor([[1000 + fraction, 0]], dtype=places)
    inputs = backend.put(trainable(image, place, torch.ones(1, dtype=features)))
    with torch.autocast(backend.device.type, BRAIN, enabled=autocast):
        value = probe(*inputs)
    of_image, of_place, of_weight = torch.autograd.grad(value, inputs)
    assert value.item() == of_image[0, 1001].item() == of_weight.item() == fraction
    assert of_place.tolist() == [[1, -fraction]]


def test_a_half_offset_is_added_to_its_tap_in_float32(backend):
    image = torch.zeros(1, 1, 1, 601, dtype=BRAIN)
    image[..., 600] = 1
    offset = torch.tensor([[0, 0], [0, -0.25]], dtype=BRAIN).view(1, 2, 1, 2)
    inputs = backend.put(image, offset, torch.ones(1, 1, 1, 1, dtype=BRAIN))
    assert convolve(*inputs, stride=600).flatten().tolist() == [0, 0.75]


@each_probe
@pytest.mark.parametrize("half", [HALF, BRAIN], ids=str)
@pytest.mark.full_size
def test_a_pixels_gradient_is_summed_in_float32(backend, probe, half):
    """Counting in half stops at 2048, or at 256."""
    given = torch.ones(2, 2, dtype=half), torch.zeros(2560, 2), torch.ones(2560, dtype=half)
    image, *points = backend.put(trainable(*given))
    probe(image, *points).sum().backward()
    assert image.grad.tolist() == [[2560, 0], [0, 0]]


@pytest.mark.parametrize("half", [HALF, BRAIN], ids=str)
@pytest.mark.full_size
def test_autocast_casts_the_convolutions_features_but_not_its_taps(backend, half):
    inputs = backend.put(for_convolution())
    with torch.autocast(backend.device.type, half):
        result, grads = step(convolve, inputs)
    expected, of_cast = step(convolve, in_dtypes(inputs, (half, SINGLE, half, half, SINGLE)))
    assert_identical((result, grads), (expected, [grad.float() for grad in of_cast]))


@pytest.mark.full_size
def test_autocast_leaves_a_float64_convolution_alone(backend):
    skip_without(backend, DOUBLE)
    inputs = backend.put(with_features_as(for_convolution(), DOUBLE))
    with torch.autocast(backend.device.type, BRAIN):
        found = step(convolve, inputs)
    assert_identical(found, step(convolve, inputs))


def test_no_tf32_unless_convolutions_may_use_it(backend, monkeypatch):
    if backend.name != "cuda":
        pytest.skip("needs a GPU's own matrix products")
    inputs = for_convolution(channels=(64, 64), size=(16, 16), kernel=(3, 3), padding=1)
    monkeypatch.setattr(torch.backends.cuda.matmul, "allow_tf32", True)
    with without_tf32():
        assert_as_reference(backend, partial(convolve, padding=1), inputs)
