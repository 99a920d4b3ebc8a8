"""Checks and measures one case."""

import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ..backend import Backend
from ..calls import Watch, detached, differentiable, tensors_in
from ..compare import without_tf32
from ..scans import Scans
from .case import Case, Workload
from .timing import Call, moving, peak_bytes, seconds_in_turns

Row = dict[str, Any]


class _Pass:
    """A case's inputs for a forward call, or for a training step if they need gradients."""

    def __init__(self, case: Case, inputs: tuple[Any, ...]) -> None:
        self._case, self._inputs, self._leaves = case, inputs, differentiable(inputs)
        self._upstream = [torch.randn_like(out) for out in differentiable(case.ours(*inputs))]
        self.name = "step" if self._leaves else "forward"
        self.ours = self.bind(case.ours)
        # Some inputs are there for the peers alone.
        read: set[int] = set()
        with Watch(lambda _, arguments: read.update(t.data_ptr() for t in tensors_in(arguments))):
            results = self.ours()
        used = [tensor for tensor in tensors_in(inputs) if tensor.data_ptr() in read]
        self.bytes = sum(t.nbytes for t in tensors_in((used, self._upstream, results)))

    def bind(self, function: Callable[..., Any]) -> Call:
        return partial(self._step, function) if self._leaves else partial(function, *self._inputs)

    def _step(self, function: Callable[..., Any]) -> tuple[Any, tuple[Tensor, ...]]:
        results = function(*self._inputs)
        return results, torch.autograd.grad(differentiable(results), self._leaves, self._upstream)

    @without_tf32()
    def check(self) -> None:
        plain = self.bind(next(iter(self._case.plain.values())))
        for mine, theirs in zip(tensors_in(self.ours()), tensors_in(plain()), strict=True):
            # The plain forms sum in another order, in float32.
            inexact = theirs.is_floating_point() and theirs.numel()
            slack = 1e-4 * theirs.abs().max().item() if inexact else 0
            torch.testing.assert_close(mine, theirs, rtol=0, atol=slack, check_dtype=False)


def _passes(case: Case, workload: Workload, backend: Backend) -> list[_Pass]:
    torch.manual_seed(0)
    inputs = backend.put(case.make(workload))
    forward = _Pass(case, detached(inputs))
    return [forward, _Pass(case, inputs)] if differentiable(inputs) else [forward]


def _peers(case: Case, one: _Pass, backend: Backend) -> dict[str, Call]:
    peers = dict(case.plain)
    if backend.kind == "cuda":
        peers |= {f"compiled {name}": torch.compile(form) for name, form in case.plain.items()}
    if backend.kind == "cpu" and one.name == "forward":
        peers |= case.libraries
    usable = {}
    for name, function in peers.items():
        try:
            one.bind(function)()
            usable[name] = one.bind(function)
        except ImportError as error:
            print(f"{case.name}: leaving out {name}: {error}", file=sys.stderr)
    return usable


def speed(case: Case, scans: Scans, backend: Backend, threads: Sequence[int]) -> Iterator[Row]:
    """Ours beside the peers, and beside a copy of as many bytes as the inputs and results hold."""
    for one in _passes(case, Workload(scans), backend):
        one.check()
        peers = _peers(case, one, backend)
        calls = {"ours": one.ours, "floor": moving(one.bytes, backend.device), **peers}
        for count in threads:
            torch.set_num_threads(count)
            times = seconds_in_turns(calls, backend.device)
            best = min(peers, key=times.__getitem__)
            yield {
                "case": case.name,
                "pass": one.name,
                "threads": count,
                "ms": times["ours"] * 1e3,
                "best_peer": best,
                "peer_ms": times[best] * 1e3,
                "speedup": times[best] / times["ours"],
                "over_floor": times["ours"] / times["floor"],
                "peak_mb": peak_bytes(one.ours, backend.device) / 1e6,
                "all_ms": {name: seconds * 1e3 for name, seconds in times.items()},
            }


def growth(case: Case, scans: Scans, backend: Backend) -> Row:
    """How the heaviest pass changes with ten times the points and with skewed ones, as ratios."""
    ordinary, large, skewed = (
        _passes(case, workload, backend)[-1]
        for workload in (Workload(scans), Workload(scans, scale=10), Workload(scans, skewed=True))
    )
    skewed.check()
    calls: dict[str, Call] = {
        "ordinary": ordinary.ours,
        "large": large.ours,
        "skewed": skewed.ours,
        "floor": moving(ordinary.bytes, backend.device),
        "large floor": moving(large.bytes, backend.device),
        "tiny": partial(case.ours, *backend.put(detached(case.tiny()))),
    }
    seconds = seconds_in_turns(calls, backend.device)
    memory, large_memory, skewed_memory = (
        max(peak_bytes(one.ours, backend.device), 1) for one in (ordinary, large, skewed)
    )
    return {
        "case": case.name,
        "x10_bytes": large.bytes / ordinary.bytes,
        "x10_floor": seconds["large floor"] / seconds["floor"],
        "x10_time": seconds["large"] / seconds["ordinary"],
        "x10_memory": large_memory / memory,
        "skewed_time": seconds["skewed"] / seconds["ordinary"],
        "skewed_memory": skewed_memory / memory,
        "tiny_call_us": seconds["tiny"] * 1e6,
    }


def awkward(case: Case, scans: Scans, backend: Backend) -> Iterator[Row]:
    """The forward pass on each awkward input over that on the ordinary one, at two sizes."""
    if not case.awkward:
        return
    ratios: dict[str, dict[str, float]] = {name: {} for name in case.awkward}
    for key, scale in (("time", 1), ("x10_time", 10)):
        torch.manual_seed(0)
        inputs = detached(case.make(Workload(scans, scale)))
        variants = {"": inputs} | {name: change(*inputs) for name, change in case.awkward.items()}
        calls = {name: partial(case.ours, *backend.put(given)) for name, given in variants.items()}
        seconds = seconds_in_turns(calls, backend.device)
        for name in case.awkward:
            ratios[name][key] = seconds[name] / seconds[""]
    for name, row in ratios.items():
        yield {"case": case.name, "input": name, **row}
