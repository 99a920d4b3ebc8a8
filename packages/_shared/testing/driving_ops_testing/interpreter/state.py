"""What the interpreter's parts and its fixtures tell each other."""

from dataclasses import dataclass, field
from typing import Any

from ..chips import Chip


@dataclass
class Launch:
    kernel: Any
    programs: int
    arguments: dict[str, Any]  # by name, compiler options included; tensors as their `Pointer`


@dataclass
class DeviceLog:
    """What the accelerator implementations did while the log was open."""

    launches: list[Launch] = field(default_factory=list)
    synchronisations: list[str] = field(default_factory=list)


@dataclass
class State:
    log: DeviceLog | None = None
    dry_run: bool = False  # kernels are logged but not run
    length: int | None = None  # in a dry run, the answer to every integer read back by the host


STATE = State()


def active_chip() -> Chip:
    import triton

    chip: Chip = triton.runtime.driver.active.chip
    return chip
