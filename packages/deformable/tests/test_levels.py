"""`spatial_shapes` and `level_start_index`: where levels may lie, and in what form they come."""

import math

import pytest
import torch
from op_inputs import assert_as_reference, assert_same_step, each_op_with_levels, reference_for

from driving_ops_testing.calls import step
from driving_ops_testing.compare import assert_identical

pytestmark = each_op_with_levels


def with_first_levels(inputs, *levels):
    """Each of `levels` is (h, w, start). Every sample has at least 26 pixels."""
    _, shapes, starts, _, _ = inputs
    for index, (*shape, start) in enumerate(levels):
        shapes.view(-1, 2)[index], starts.view(-1)[index] = torch.tensor(shape), start
    return inputs


LAYOUTS = {
    "out of order": [(4, 5, 6), (2, 3, 0)],
    "with gaps": [(3, 3, 2), (2, 3, 17)],
    "overlapping": [(4, 5, 0), (3, 4, 13)],
    "the same twice": [(5, 5, 1), (5, 5, 1)],
    "more pixels than there are": [(2, 13, 0), (13, 2, 0)],
    "one wide and one high": [(7, 1, 0), (1, 9, 7)],
    "without lines": [(0, 5, 0), (2, 3, 0)],
    "without columns, at the end": [(4, 5, 0), (3, 0, 26)],
    "empty but vast": [(2**40, 0, 3), (2, 3, 0)],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_levels_lie_anywhere_among_the_pixels(backend, call, make, layout):
    assert_as_reference(backend, call, with_first_levels(make(batch=2), *LAYOUTS[layout]))


UNFIT = {
    "too large": (40, 5, 0),
    "a pixel past the end": (4, 5, -19),
    "before the start": (4, 5, -(2**20)),
    "negative sizes": (-4, -5, 0),
    "an area of 2^32": (2**16, 2**16, 0),
    "an area of 2^64": (2**32, 2**32, 0),
    "a width that wraps": (4, 2**32 + 5, 0),
    "a start that wraps": (4, 5, 2**32),
}


@pytest.mark.parametrize("fault", UNFIT)
def test_a_level_that_does_not_fit(backend, call, make, fault):
    """An accelerator reads NaN there, and the other levels get their gradients as usual."""
    inputs, (height, width, start) = make(batch=2), UNFIT[fault]
    start += inputs[0].shape[1] if start < 0 else 0
    inputs[3] = inputs[3].detach().clamp(0.1, 0.9).requires_grad_()
    _, expected = step(reference_for(call), with_first_levels(inputs, (0, 0, 0)))
    unfit = backend.put(with_first_levels(inputs, (height, width, start)))
    if not backend.accelerated:
        message = f"level_start_index must .* got {height} x {width} from pixel {start} for level 0"
        with pytest.raises(IndexError, match=message):
            call(*unfit)
        return
    result, grads = step(call, unfit)
    assert_same_step((result, grads), (torch.full(result.shape, math.nan), expected))


def as_tuples(items):
    return tuple(map(as_tuples, items)) if isinstance(items, list) else items


FORMS = {
    "list": torch.Tensor.tolist,
    "tuple": lambda tensor: as_tuples(tensor.tolist()),
    "list of tensors": list,
    "int64 array": lambda tensor: tensor.numpy(),
    "int32 array": lambda tensor: tensor.int().numpy(),
}


def with_levels_as(form, inputs):
    if "array" in form:
        pytest.importorskip("numpy")
    maps, shapes, starts, *points = inputs
    return maps, FORMS[form](shapes), FORMS[form](starts), *points


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.full_size
def test_levels_need_not_be_tensors(backend, call, make, form):
    inputs = make()
    expected = step(call, backend.put(inputs))
    assert_identical(step(call, backend.put(with_levels_as(form, inputs))), expected)


@pytest.mark.cpu_only
def test_lists_ignore_the_default_device(call, make):
    inputs = with_levels_as("list", make())
    with torch.device("meta"):
        result = call(*inputs)
    assert_identical(result, call(*inputs))


@pytest.mark.integration
@pytest.mark.parametrize("form", ["list", "int64 array"])
def test_levels_that_are_not_tensors_compile_and_may_change(backend, call, make, form):
    torch.compiler.reset()
    compiled = torch.compile(call, fullgraph=True, backend="aot_eager")
    for sizes in (((4, 5), (2, 3)), ((3, 6), (4, 2))):
        inputs = backend.put(with_levels_as(form, make(sizes=sizes)))
        assert_identical(step(compiled, inputs), step(call, inputs))
