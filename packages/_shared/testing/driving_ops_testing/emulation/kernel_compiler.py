"""Compiles what a call launches, for the chips of the backend's kind."""

import itertools
from collections.abc import Callable, Sequence
from concurrent.futures import Executor

from ..chips import Chip, ChipDriver
from ..compilers import ascend, cuda, newer_front_end
from ..compilers.tools import CompileError
from ..compilers.variants import Compiled
from .state import STATE, DeviceLog, active_chip


class KernelCompiler:
    """`process` has another Triton: for CUDA one that compiles, and for the NPU a newer one."""

    def __init__(self, chips: Sequence[Chip], process: Executor) -> None:
        self.chips = chips
        self._process = process

    def __call__(self, call: Callable[[], object], *, length: int | None = None) -> set[str]:
        """As `inspect`, but returns the kernels' names."""
        return {each.kernel for each in self.inspect(call, length=length)}

    def inspect(self, call: Callable[[], object], *, length: int | None = None) -> list[Compiled]:
        """Runs `call` once per chip with no kernel executed, and compiles what it launches.

        length: what the host gets when it reads an integer, such as a count of voxels.
        """
        numbers = [] if length is None else [length]
        logs = {chip: _dry_run(call, chip, numbers) for chip in self.chips}
        return self._compile_logs(logs)

    def replay(self, call: Callable[[], object], log: DeviceLog) -> list[Compiled]:
        """As `inspect`, for a call that ran with `log`. A chip with another buffer tiles anew."""
        buffer_bytes = active_chip().buffer_bytes
        logs = {
            chip: log if chip.buffer_bytes == buffer_bytes else _dry_run(call, chip, log.read_back)
            for chip in self.chips
        }
        assert all(len(each.launches) == len(log.launches) for each in logs.values())
        return self._compile_logs(logs)

    def _compile_logs(self, logs: dict[Chip, DeviceLog]) -> list[Compiled]:
        launched = [launch.variant(chip) for chip, log in logs.items() for launch in log.launches]
        assert launched, "the call launched no kernel"
        variants = list(dict.fromkeys(launched))
        if self.chips[0].kind == "cuda":
            results = list(self._process.map(cuda.compile_variant, variants))
            for result in results:
                if result.inexact:
                    raise CompileError(f"{result.variant} uses {result.inexact}")
            return results
        for_one_chip = [variant for variant in variants if variant.chip == variants[0].chip]
        front_ends = self._process.map(newer_front_end.triton_ir, for_one_chip)
        results = [
            ascend.compile_variant(variant, release)
            for variant in variants
            for release in ascend.releases_for(variant.chip)
        ]
        list(front_ends)  # raises what went wrong there
        return results


def _dry_run(call: Callable[[], object], chip: Chip, numbers: Sequence[object]) -> DeviceLog:
    """`numbers` are what the host reads back, over and over."""
    log, answers = DeviceLog(), itertools.cycle(numbers) if numbers else None
    with ChipDriver(chip).active(), STATE.changed(log=log, dry_run=True, answers=answers):
        call()
    return log
