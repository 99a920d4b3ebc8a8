"""Eager CPU calls skip the dispatcher, but never when it has something to do."""

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from driving_ops.voxelize import dynamic_voxelize
from driving_ops.voxelize._runtime.plain_call import is_plain_cpu_call

GRID = [1, 1, 1], [0, 0, 0, 4, 4, 4]


def test_plain_tensors_skip_the_dispatcher():
    assert is_plain_cpu_call((torch.ones(2), None, torch.ones(2, requires_grad=True), 3), range(3))
    with torch.inference_mode():
        assert is_plain_cpu_call((torch.ones(2),), [0])


def test_other_tensors_do_not():
    for tensor in torch.ones(2).to_sparse(), torch.ones(2, device="meta"), [torch.ones(2)]:
        assert not is_plain_cpu_call((torch.ones(2), tensor), [0, 1])


def test_lazy_negation_is_resolved():
    points = torch.complex(torch.zeros(1, 3), torch.full((1, 3), -2.5)).conj().imag
    assert points.is_neg()
    assert dynamic_voxelize(points, *GRID).tolist() == [[2, 2, 2]]


def test_vmap_reaches_the_dispatcher():
    assert torch.vmap(lambda x: dynamic_voxelize(x, *GRID))(torch.ones(2, 1, 3)).shape == (2, 1, 3)


@pytest.mark.parametrize("base", [TorchDispatchMode, TorchFunctionMode])
def test_modes_see_the_op(base):
    seen = []

    def record(self, func, types, args=(), kwargs=None):
        seen.append(func)
        return func(*args, **(kwargs or {}))

    hook = "__torch_dispatch__" if base is TorchDispatchMode else "__torch_function__"
    with type("Recorder", (base,), {hook: record})():
        dynamic_voxelize(torch.ones(1, 3), *GRID)
    assert torch.ops.driving_ops.dynamic_voxelize.default in seen


def test_the_profiler_sees_the_op():
    with torch.autograd.profiler.profile() as profile:
        dynamic_voxelize(torch.ones(1, 3), *GRID)
    assert "driving_ops::dynamic_voxelize" in {event.name for event in profile.function_events}
