"""Times and memory of calls, on any device."""

import statistics
from collections.abc import Callable, Mapping
from time import perf_counter

import torch

from ..memory import peak_extra_bytes

Call = Callable[[], object]

_ROUNDS = 7
_TURN_SECONDS = 0.03
_LARGEST_COPY = 1 << 30  # bytes; far beyond any cache, so repeating it moves memory as more would


def seconds_in_turns(calls: Mapping[str, Call], device: torch.device) -> dict[str, float]:
    """Each call's median time. Taking turns spreads the machine's moods over all of them."""
    turns: dict[str, list[float]] = {name: [] for name in calls}
    for name, call in calls.items():
        call()  # compiles, and sizes the allocator's pools
        turns[name].append(_turn(call, device))
    for _ in range(_ROUNDS - 1):
        for name, call in calls.items():
            if sum(turns[name]) < 1.5:  # slow calls vary little
                turns[name].append(_turn(call, device))
    return {name: statistics.median(times) for name, times in turns.items()}


def _turn(call: Call, device: torch.device) -> float:
    """Short calls repeat, so that they are not judged on the caches that another left cold."""
    synchronize = torch.get_device_module(device).synchronize
    times: list[float] = []
    while sum(times) < _TURN_SECONDS:
        synchronize()
        start = perf_counter()
        call()
        synchronize()
        times.append(perf_counter() - start)
    return statistics.median(times)


def moving(byte_count: int, device: torch.device) -> Call:
    """A copy that reads and writes `byte_count` bytes in all, in memory already touched."""
    repeats = byte_count // _LARGEST_COPY + 1
    source, target = torch.ones(2, max(byte_count // repeats // 8, 1), device=device)
    return lambda: [target.copy_(source) for _ in range(repeats)]


def peak_bytes(call: Call, device: torch.device) -> int:
    if device.type == "cpu":
        return peak_extra_bytes(call)
    module = torch.get_device_module(device)
    module.reset_peak_memory_stats()
    before = module.memory_allocated()
    call()
    return int(module.max_memory_allocated() - before)
