"""How long a call keeps the device busy, without the gaps in which it waits for the host."""

from collections import defaultdict
from time import perf_counter

import torch
from torch.profiler import ProfilerActivity, profile

from .timing import Call, moving

_SECONDS, _MOST_REPEATS = 0.02, 10
_NAME_CHARACTERS = 100  # C++ templates' names run to thousands


def kernel_seconds(call: Call, device: torch.device) -> dict[str, float]:
    """The mean time for a call, by kernel. On a CPU, where this is only rehearsed, by torch op."""
    synchronize = torch.get_device_module(device).synchronize
    synchronize()
    start = perf_counter()
    call()
    synchronize()
    wall = perf_counter() - start
    repeats = min(int(_SECONDS / wall) + 1, _MOST_REPEATS)
    if device.type == "npu":
        return {"all kernels": min(_when_queued(call, device, wall) for _ in range(repeats))}

    on_cuda = device.type == "cuda"
    with profile(activities=[ProfilerActivity.CUDA if on_cuda else ProfilerActivity.CPU]) as trace:
        for _ in range(repeats):
            call()
        synchronize()
    seconds: dict[str, float] = defaultdict(float)
    for event in trace.events() or []:
        if event.device_type.name == device.type.upper():
            microseconds = event.time_range.elapsed_us() if on_cuda else event.self_cpu_time_total
            seconds[event.name[:_NAME_CHARACTERS]] += microseconds / 1e6 / repeats
    if not seconds:
        raise RuntimeError("the profiler saw no kernel")
    return dict(seconds)


def _when_queued(call: Call, device: torch.device, wall: float) -> float:
    """The time between two events, with the call queued while copies keep the device busy.

    torch's profiler does not see an NPU. The gap after a wait for a result's length stays in.
    """
    module = torch.get_device_module(device)
    start, end = module.Event(enable_timing=True), module.Event(enable_timing=True)
    # No device copies 4 TB a second, so these outlast the host's part of the call.
    moving(int(4e12 * wall), device)()
    start.record()
    call()
    end.record()
    module.synchronize()
    return float(start.elapsed_time(end)) / 1e3
