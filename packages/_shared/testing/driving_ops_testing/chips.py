"""The chips that tiling is tested and kernels are compiled for, and a driver that poses as one."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

_KIB = 1024


@dataclass(frozen=True)
class Chip:
    """A chip's limits; tiling functions take it in place of their `DeviceLimits`."""

    name: str
    kind: Literal["npu", "cuda"]
    cores: int
    buffer_bytes: int
    compiled_as: str  # chips that differ only in their number of cores share one compilation


CHIPS = (
    Chip("Ascend910B1", "npu", 48, 192 * _KIB, "Ascend910B1"),
    Chip("Ascend910B3", "npu", 40, 192 * _KIB, "Ascend910B1"),
    Chip("Ascend910B4", "npu", 40, 192 * _KIB, "Ascend910B1"),
    Chip("Ascend910_9391", "npu", 48, 192 * _KIB, "Ascend910_9391"),
    Chip("Ascend950PR_9599", "npu", 72, 248 * _KIB, "Ascend950PR_9599"),
    Chip("sm_80", "cuda", 108, 163 * _KIB, "sm_80"),
    Chip("sm_90", "cuda", 132, 227 * _KIB, "sm_90"),
    Chip("sm_100", "cuda", 148, 227 * _KIB, "sm_100"),
    Chip("sm_120", "cuda", 170, 99 * _KIB, "sm_120"),
)
CHIPS_BY_NAME = {chip.name: chip for chip in CHIPS}


class ChipDriver:
    """Answers what Triton and the runtime ask of a driver, for CPU tensors."""

    def __init__(self, chip: Chip) -> None:
        self.chip = chip
        self.utils = self

    def activate(self) -> None:
        _set_driver(self)

    @contextmanager
    def active(self) -> Iterator[None]:
        import triton

        drivers = triton.runtime.driver
        # Triton 3.7 would look for a real driver if asked for `active` before one is set.
        before = vars(drivers).get("_active", vars(drivers).get("active"))
        _set_driver(self)
        try:
            yield
        finally:
            _set_driver(before)

    def get_current_target(self) -> Any:
        from triton.backends.compiler import GPUTarget

        if self.chip.kind == "npu":
            return GPUTarget("npu", self.chip.name, 0)
        return GPUTarget("cuda", int(self.chip.name.removeprefix("sm_")), 32)

    def get_device_properties(self, device: object) -> dict[str, int]:
        if self.chip.kind == "npu":
            return {"num_vectorcore": self.chip.cores}
        return {"multiprocessor_count": self.chip.cores, "max_shared_mem": self.chip.buffer_bytes}

    def get_current_device(self) -> None:
        """The index of a CPU tensor's device."""

    def get_current_stream(self, device: object) -> None:
        """Nothing is queued."""


def _set_driver(driver: object) -> None:
    """Each package asks for a device's limits once, so those of the last chip are forgotten."""
    import triton

    triton.runtime.driver.set_active(driver)
    for name in [name for name in sys.modules if name.endswith("runtime.accelerator.device")]:
        sys.modules[name].device_limits.cache_clear()
