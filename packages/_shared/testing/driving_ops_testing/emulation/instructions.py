"""Holds a call's instructions on the simulated NPU to a budget."""

from collections.abc import Callable
from typing import Any, NamedTuple

import pytest

from ..backend import Backend
from ..calls import gradients
from .state import STATE, DeviceLog, InstructionCounts


class PassCounts(NamedTuple):
    log: DeviceLog

    def assert_within(self, items: int, vector: float, scalars: float, waits: float) -> None:
        """The limits are for each of `items`. `scalars` are accesses to single elements.

        The counts are printed too, which pytest's `-rP` shows for a test that passes.
        """
        print(self.table(items))
        found, limits = _per_item(self.log.counts(), items), (vector, scalars, waits)
        assert all(count <= limit for count, limit in zip(found, limits, strict=True)), (
            f"{found} for each item, over {limits}"
        )

    def table(self, items: int) -> str:
        """Each launch's counts, and their sum, for each of `items`."""
        rows = [(each.kernel.fn.__name__, each.counts) for each in self.log.launches if each.counts]
        return "\n".join(
            "{:32} {:9.3f} vector {:9.3f} scalars {:9.3f} waits".format(
                name, *_per_item(counts, items)
            )
            for name, counts in [*rows, ("all", self.log.counts())]
        )


class StepCounts(NamedTuple):
    forward: PassCounts
    backward: PassCounts


def _per_item(counts: InstructionCounts, items: int) -> tuple[float, float, float]:
    scalars = counts.buffer_scalars + counts.global_scalars
    return counts.vector / items, scalars / items, counts.waits / items


@pytest.fixture
def instructions(backend: Backend) -> Callable[..., StepCounts]:
    """`instructions(call, *inputs)`: what the kernels run for the call and for its gradients."""
    if backend.name != "npu-simulated":
        pytest.skip("only npu-simulated counts instructions")

    def count(call: Callable[..., Any], *inputs: Any) -> StepCounts:
        forward, backward = DeviceLog(), DeviceLog()
        with STATE.changed(log=forward, full_size=True):
            results = call(*inputs)
        with STATE.changed(log=backward, full_size=True):
            gradients(results, inputs)
        return StepCounts(PassCounts(forward), PassCounts(backward))

    return count
