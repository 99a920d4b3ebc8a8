"""Times each case beside each of its peers, forward and backward apart."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import cache, partial
from typing import Any

import pytest
import torch

from driving_ops_testing.backend import Backend
from driving_ops_testing.bench.case import Case
from driving_ops_testing.bench.device_time import kernel_seconds
from driving_ops_testing.bench.incumbent import Incumbent, declared_incumbents, public_call
from driving_ops_testing.bench.passes import TOLERANCE, Passes, differing_share
from driving_ops_testing.bench.timing import moving, seconds_in_turns
from driving_ops_testing.compare import without_tf32

from .cases import CASES, hardware, inputs_of

Peer = Incumbent | str | None  # a plain form goes by its name, and None times ours alone
Save = Callable[[str, object], None]

# Fused arithmetic and margins move a few border points, which does not change the work done.
_MOST_DIFFERING = 0.01


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    device = Backend(metafunc.config.getoption("backend")).device.type
    usable = [incumbent for incumbent in declared_incumbents() if device in incumbent.devices]
    pairs = []
    for case in CASES:
        called = public_call(case.ours, case.tiny())
        peers: list[Peer] = [None, *(one for one in usable if called.is_of(one.replaces))]
        peers += case.plain
        pairs += [pytest.param(case, peer, id=f"{case.name}-{_name(peer)}") for peer in peers]
    metafunc.parametrize(("case", "peer"), pairs)


def _name(peer: Peer) -> str:
    if isinstance(peer, Incumbent):
        return peer.name
    return f"torch {peer}" if peer else "ours"


class _Contest:
    """Our passes and, if there is a peer, the same passes of that."""

    def __init__(self, case: Case, peer: Peer, backend: Backend) -> None:
        inputs = inputs_of(case, backend)
        called = public_call(case.ours, inputs)
        self.row = {"case": case.name, "who": _name(peer), "hardware": hardware(backend)}
        self.compared: Callable[[Any], Any] = lambda results: results
        self.tolerance = peer.tolerance if isinstance(peer, Incumbent) else TOLERANCE
        ours, theirs = partial(case.ours, *inputs), None
        if isinstance(peer, Incumbent):
            try:
                theirs = peer.bind(called.arguments)
            except (ImportError, NotImplementedError) as error:
                pytest.skip(f"{peer.name}: {error}")
            ours = partial(peer.replaces, **vars(called.arguments))
            self.compared = partial(peer.compared, called.arguments)
        elif peer:
            theirs = partial(case.plain[peer], *inputs)
        # TF32 would fail the comparison with a plain form. The timed calls keep torch's default.
        with without_tf32() if isinstance(peer, str) else nullcontext():
            self.ours = Passes(ours, inputs)
            self.theirs = Passes(theirs, inputs) if theirs else self.ours
        self.names = [name for name in self.ours.calls if name in self.theirs.calls]
        self.bytes = self.ours.bytes(vars(called.arguments))

    def differing(self, name: str) -> float:
        if name == "backward":
            return differing_share(self.ours.gradients, self.theirs.gradients, self.tolerance)
        ours, theirs = self.compared(self.ours.results), self.compared(self.theirs.results)
        return differing_share(ours, theirs, self.tolerance)


def wall_time(
    case: Case, peer: Peer, backend: Backend, warming_up: bool, record_property: Save
) -> None:
    contest = _Contest(case, None if warming_up else peer, backend)
    for name in [] if warming_up else contest.names:
        row: dict[str, Any] = {**contest.row, "pass": name}
        calls = {"wall_ms": contest.theirs.calls[name]}
        if peer:
            share = contest.differing(name)
            row |= {"differing": share, "agrees": share <= _MOST_DIFFERING}
            row["incumbent"] = isinstance(peer, Incumbent)
            calls["our_wall_ms"] = contest.ours.calls[name]
        seconds = seconds_in_turns(calls, backend.device)
        record_property("figures", row | {key: value * 1e3 for key, value in seconds.items()})
    if isinstance(peer, str) and not warming_up:
        wrong = [name for name in contest.names if contest.differing(name) > _MOST_DIFFERING]
        assert not wrong, f"our answer is not that of plain PyTorch: {wrong}"


def device_time(case: Case, peer: Peer, backend: Backend, record_property: Save) -> None:
    contest, device = _Contest(case, peer, backend), backend.device
    for name in contest.names:
        kernels = kernel_seconds(contest.theirs.calls[name], device)
        seconds = sum(kernels.values())
        row = {
            **contest.row,
            "pass": name,
            "device_ms": seconds * 1e3,
            "kernel_ms": {kernel: time * 1e3 for kernel, time in kernels.items()},
            "bytes": contest.bytes[name],
            "copy_gb_per_s": _copy_bandwidth(device) / 1e9,
            "copy_share": contest.bytes[name] / seconds / _copy_bandwidth(device),
        }
        if peer:
            ours = kernel_seconds(contest.ours.calls[name], device)
            row["our_device_ms"] = sum(ours.values()) * 1e3
        record_property("figures", row)


@cache
def _copy_bandwidth(device: torch.device) -> float:
    """Bytes read and written a second, by a copy far larger than the caches."""
    count = 10**8 if device.type == "cpu" else 10**9
    return count / sum(kernel_seconds(moving(count, device), device).values())
