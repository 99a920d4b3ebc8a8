"""The gathers and the points' gradients at the edges of their tiles, and on hostile points."""

import math

import pytest
import torch
from gather_inputs import REFERENCES, SIZES, aggregation_inputs, attention_inputs

from driving_ops.deformable import deformable_aggregation, multi_scale_deformable_attn
from driving_ops_testing.calls import remade, step
from driving_ops_testing.compare import assert_close, assert_identical

pytestmark = pytest.mark.accelerator_only

INPUTS = {multi_scale_deformable_attn: attention_inputs, deformable_aggregation: aggregation_inputs}
both_ops = pytest.mark.parametrize("op", INPUTS, ids=lambda op: op.__name__)


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def assert_as_reference(backend, op, inputs):
    exact = remade(inputs, lambda t: t.double() if t.is_floating_point() else t)
    expected = step(REFERENCES[op], exact)
    assert expected[0].any()
    assert_close(step(op, backend.put(inputs)), expected, terms=inputs[0].shape[-1] + 64, scale=4)


@pytest.mark.parametrize(
    "sizes",
    [
        {"batch": 2, "queries": 9, "points": 8},
        {"heads": 1, "queries": 66, "points": 1, "sizes": SIZES[:1]},
        {"depth": 131, "points": 2},
        slow({"depth": 1, "queries": 33}),
        slow({"depth": 80, "points": 3, "dtype": torch.float16}),
        slow({"depth": 516, "points": 1}),
    ],
    ids=str,
)
def test_tiles_of_attention(backend, sizes):
    assert_as_reference(backend, multi_scale_deformable_attn, attention_inputs(**sizes))


@pytest.mark.parametrize(
    "sizes",
    [
        {"batch": 2, "points": 5, "cameras": 3, "sizes": SIZES},
        {"anchors": 1, "points": 43, "cameras": 3, "sizes": SIZES[:1]},
        {"groups": 1, "depth": 261, "sizes": SIZES[:3]},
        slow({"groups": 131, "depth": 1}),
        slow({"groups": 3, "depth": 80, "dtype": torch.float16}),
    ],
    ids=str,
)
def test_tiles_of_aggregation(backend, sizes):
    assert_as_reference(backend, deformable_aggregation, aggregation_inputs(**sizes))


@pytest.mark.full_size
@pytest.mark.parametrize(
    ("op", "sizes"),
    [
        (multi_scale_deformable_attn, {"batch": 6, "queries": 604, "heads": 8, "points": 8}),
        (deformable_aggregation, {"batch": 2, "anchors": 50, "points": 13, "cameras": 6}),
    ],
    ids=["bevformer_tiny", "sparse4d"],
)
def test_programs_with_many_tasks(backend, op, sizes):
    if backend.name == "npu-simulated":
        sizes = {**sizes, "batch": 1}
    inputs = INPUTS[op](**sizes, sizes=((15, 25),))
    # On a grid, so that float32 and the reference put every point in the same cell.
    inputs[3].data.mul_(1024).floor_().add_(0.5).div_(1024)
    expected = step(REFERENCES[op], remade(inputs, torch.clone))
    assert_close(step(op, backend.put(inputs)), expected, terms=64, scale=25)


@both_ops
def test_each_tensor_has_its_own_dtype(backend, op):
    maps, shapes, starts, locations, weights = INPUTS[op](dtype=torch.bfloat16)
    wide = torch.float32 if backend.kind == "npu" else torch.float64
    locations, weights = remade((locations.half(), weights.to(wide)), torch.clone)
    inputs = maps, shapes.int(), starts, locations, weights
    result, grads = step(op, backend.put(inputs))
    assert [each.dtype for each in (result, *grads)] == [torch.bfloat16, torch.float16, wide]
    assert_as_reference(backend, op, inputs)


def assert_nan_goes_nowhere(backend, op, maps, shapes, starts, locations, weights):
    weights.data.fill_(math.nan)
    inputs = backend.put(maps.fill_(math.inf), shapes, starts, locations, weights)
    result = op(*inputs)
    grads = torch.autograd.grad(result, inputs[3:], torch.full_like(result, math.nan))
    assert not any(each.any() for each in (result, *grads))


@both_ops
def test_points_that_do_not_count_ignore_weights_pixels_and_gradients(backend, op):
    maps, shapes, starts, locations, weights = INPUTS[op]()
    far = torch.tensor([math.nan, math.inf, -math.inf, 1e30, -3e9, 2.0])
    locations.data[..., 0] = far[torch.randint(len(far), locations.shape[:-1])]
    assert_nan_goes_nowhere(backend, op, maps, shapes, starts, locations, weights)


@both_ops
def test_empty_levels_ignore_weights_and_gradients(backend, op):
    maps, shapes, starts, locations, weights = INPUTS[op]()
    shapes[..., 0] = 0
    assert_nan_goes_nowhere(backend, op, maps, shapes, starts, locations, weights)


@both_ops
def test_no_pixel_stands_in_for_one_outside(backend, op):
    """The level is the one pixel in the middle, so each point lacks three of its four."""
    maps, shapes, starts, locations, weights = INPUTS[op](sizes=SIZES[:1])
    maps[:, :7] = maps[:, 8:] = math.inf
    inputs = maps, torch.ones_like(shapes), torch.full_like(starts, 7), locations, weights
    assert_as_reference(backend, op, inputs)


@both_ops
@pytest.mark.parametrize(
    "level",
    [(9, 9, 0), (1, 1, -1), (-1, -1, 0), (2**32, 2**32, 0), (2**32 + 1, 1, 0), (1, 1, 2**63 - 1)],
    ids=str,
)
def test_a_level_that_does_not_fit_reads_nan_and_sends_no_gradient(backend, op, level):
    maps, shapes, starts, locations, weights = inputs = INPUTS[op]()
    locations.data.uniform_(0.1, 0.9)
    shapes[..., 1, :] = 0
    _, without_the_level = step(op, backend.put(inputs))
    shapes[..., 1, :], starts[..., 1] = torch.tensor(level[:2]), level[2]
    result, grads = step(op, backend.put(maps, shapes, starts, locations, weights))
    assert result.isnan().all()
    assert all(grad.any() for grad in grads)
    assert_identical(grads, without_the_level)


@pytest.mark.parametrize(
    ("op", "size"),
    [
        *[(multi_scale_deformable_attn, size) for size in ("queries", "heads", "points", "depth")],
        *[(deformable_aggregation, size) for size in ("anchors", "cameras", "points", "depth")],
        *[(op, size) for op in INPUTS for size in ("batch", "levels", "pixels")],
    ],
)
def test_a_size_of_zero(backend, op, size):
    sizes = {"levels": {"sizes": ()}, "pixels": {"sizes": ((0, 3), (0, 0))}}.get(size, {size: 0})
    result, grads = step(op, backend.put(INPUTS[op](**sizes)))
    assert not any(each.any() for each in (result, *grads))


@pytest.mark.large
@both_ops
def test_offsets_past_32_bits(backend, op):
    """The last sample starts past 2**31 elements, and so does the level within a sample."""
    maps, shapes, starts, locations, weights = inputs = INPUTS[op](batch=2, dtype=torch.float16)
    skipped = 2**31 // maps[0, 0].numel()
    shape = 2, skipped + maps.shape[1], *maps.shape[2:]
    vast = torch.empty(shape, dtype=maps.dtype, device=backend.device)
    vast[:, skipped:] = backend.put(maps)
    moved = vast, *backend.put(shapes, starts + skipped, locations, weights)
    assert_identical(step(op, moved), step(op, backend.put(inputs)))
