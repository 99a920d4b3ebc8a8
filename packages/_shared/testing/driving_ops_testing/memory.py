"""Measures and limits this process's memory, on Linux."""

import ctypes
import gc
import resource
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path


def peak_extra_bytes(call: Callable[[], object]) -> int:
    """How far resident memory rises during `call`, its result included."""
    gc.collect()
    # Freed blocks that the allocator keeps would be reused without showing.
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
    before = _status_bytes("VmRSS")
    result = call()
    peak = _status_bytes("VmHWM")
    del result
    return max(peak - before, 0)


@contextmanager
def capped(extra_bytes: int) -> Iterator[None]:
    """Makes allocations fail once the address space has grown by `extra_bytes`."""
    limits = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (_status_bytes("VmSize") + extra_bytes, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)


def _status_bytes(field: str) -> int:
    status = Path("/proc/self/status").read_text()
    return int(status.split(f"\n{field}:")[1].split()[0]) * 1024
