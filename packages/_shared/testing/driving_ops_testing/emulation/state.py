"""What the parts of an emulated backend and its fixtures tell each other."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..chips import Chip
from ..compilers.variants import Variant


class InstructionCounts(NamedTuple):
    """What the simulated cores did. These are no cycles, and say nothing of what overlaps."""

    vector: int = 0  # instructions of the vector pipe
    repeats: int = 0  # the steps of 256 bytes in those
    copies: int = 0  # instructions that copy between a tensor and the unified buffer
    copied_bytes: int = 0
    buffer_scalars: int = 0  # loads and stores of one element of the unified buffer
    global_scalars: int = 0  # loads of one element of a tensor
    waits: int = 0  # times that the scalar pipe, or a pipe of copies, stopped until a copy ended


@dataclass
class Launch:
    kernel: Any
    programs: int
    arguments: dict[str, Any]  # by name, compiler options included; tensors as their `Pointer`
    counts: InstructionCounts | None = None  # of all programs, once they have run on npu-simulated

    def variant(self, chip: Chip | None = None) -> Variant:
        """For `chip`, or the active one."""
        import triton.language as tl

        function = self.kernel.fn
        # The values of these never reach the compiler.
        placeholders = {
            name: 0.0 if annotation is tl.float32 else 0
            for name, annotation in function.__annotations__.items()
            if isinstance(annotation, tl.dtype)
        }
        arguments = tuple((self.arguments | placeholders).items())
        target = (chip or active_chip()).compiled_as
        return Variant(target, function.__module__, function.__name__, arguments)


@dataclass
class DeviceLog:
    """What the accelerator implementations did while the log was open."""

    launches: list[Launch] = field(default_factory=list)
    synchronisations: list[str] = field(default_factory=list)
    read_back: list[object] = field(default_factory=list)  # the numbers that those gave the host

    def counts(self) -> InstructionCounts:
        """Summed over the launches."""
        each = [launch.counts for launch in self.launches if launch.counts]
        assert each, "no launch was simulated"
        return InstructionCounts(*map(sum, zip(*each, strict=True)))


@dataclass
class State:
    release: str = ""  # of the compiler whose output runs
    log: DeviceLog | None = None
    issued: list[str] | None = None  # the names of launches and torch calls, when they are counted
    cpu_kernels: bool = False  # ops run their C++ after all
    full_size: bool = False  # launches are too long to run twice, or to be watched for races
    dry_run: bool = False  # kernels are logged but not run
    answers: Iterator[object] | None = None  # in a dry run, the numbers that the host reads back

    @contextmanager
    def changed(self, **fields: Any) -> Iterator[None]:
        before = {name: getattr(self, name) for name in fields}
        vars(self).update(fields)
        try:
            yield
        finally:
            vars(self).update(before)


STATE = State()


def active_chip() -> Chip:
    import triton

    chip: Chip = triton.runtime.driver.active.chip
    return chip
