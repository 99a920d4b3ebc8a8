"""Every private name of Triton that the packages use. Look here first when a new Triton fails.

Importing this needs no Triton.
"""

import importlib.metadata
from collections.abc import Callable, Mapping
from functools import cache
from operator import itemgetter
from typing import Any, NamedTuple

# The releases whose own launch `DirectLaunch` is known to repeat. On any other, each launch goes
# through Triton. docs/contributing/kernels.md says how to check a release.
CHECKED_TRITONS = ("3.2", "3.3", "3.4", "3.5", "3.6", "3.7", "3.8", "3.9")
CHECKED_ASCEND_TRITONS = ("3.2.0", "3.2.1", "3.2.2")


def active_driver() -> Any:
    """Triton's driver for this machine's accelerator."""
    import triton

    return triton.runtime.driver.active


def triton_ascend_release() -> str | None:
    """None for a build from source with another name. `triton.__version__` is upstream's."""
    try:
        return importlib.metadata.version("triton-ascend")
    except importlib.metadata.PackageNotFoundError:
        return None


class Parameters(NamedTuple):
    """The parameters that pick a kernel's variant. Its numbers never do: see `jit`."""

    pointers: tuple[str, ...]  # by their dtype, and whether the address is a multiple of 16
    constants: tuple[str, ...]  # by their value


@cache
def parameters(function: Callable[..., None]) -> Parameters:
    """Of the Python function under a kernel, which is its `fn`."""
    import triton.language as tl

    types = function.__annotations__
    return Parameters(
        pointers=tuple(name for name in types if types[name] is tl.tensor),
        constants=tuple(name for name in types if types[name] is tl.constexpr),
    )


class DirectLaunch:
    """Starts one compiled variant on one device, without Triton's search for it."""

    def __init__(self, kernel: Any, compiled: Any, device_index: int) -> None:
        import triton

        release, driver = _major_and_minor(), active_driver()
        left_out = parameters(kernel.fn).constants if release == "3.2" else ()
        self._passed = itemgetter(*(name for name in kernel.arg_names if name not in left_out))
        self._hooks = type(compiled) if release in ("3.2", "3.3") else triton.knobs.runtime
        self._compiled, self._run, self._device_index = compiled, compiled.run, device_index
        self._current_device = driver.get_current_device
        self._current_stream = driver.get_current_stream

    @classmethod
    def where_known(cls, kernel: Any, compiled: Any, device_index: int) -> "DirectLaunch | None":
        """`compiled` is what Triton's own launch returned, which is None in its interpreter."""
        if compiled is None or not _is_checked(compiled.metadata.target.backend):
            return None
        direct = cls(kernel, compiled, device_index)
        # A profiler may have had the kernel instrumented.
        return None if direct._is_watched() else direct

    def start(self, programs: int, arguments: Mapping[str, object]) -> bool:
        """Returns False, having started nothing, where the launch must go through Triton."""
        if self._is_watched() or self._current_device() != self._device_index:
            return False
        compiled, stream = self._compiled, self._current_stream(self._device_index)
        self._run(
            *(programs, 1, 1, stream, compiled.function, compiled.packed_metadata),
            *(None, None, None),  # a description for the two hooks, and those hooks
            *self._passed(arguments),
        )
        return True

    def _is_watched(self) -> bool:
        """From 3.5 on, Triton holds a list of `calls` in place of a hook or None."""
        enter, leave = self._hooks.launch_enter_hook, self._hooks.launch_exit_hook
        return bool(getattr(enter, "calls", enter) or getattr(leave, "calls", leave))


@cache
def _is_checked(backend: str) -> bool:
    if backend == "npu":
        return triton_ascend_release() in CHECKED_ASCEND_TRITONS
    # Other backends, such as AMD's, pick a variant by more than `Parameters` lists.
    return backend == "cuda" and _major_and_minor() in CHECKED_TRITONS


def _major_and_minor() -> str:
    import triton

    return ".".join(triton.__version__.split(".")[:2])
