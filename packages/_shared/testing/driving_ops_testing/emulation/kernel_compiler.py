"""Compiles what a call launches, for the chips of the backend's kind."""

import itertools
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Executor

from ..chips import Chip, ChipDriver
from ..compilers import ascend, cuda
from ..compilers.tools import CompileError
from ..compilers.variants import Compiled, Variant
from .state import STATE, DeviceLog


class KernelCompiler:
    """`process` is where compilers run if this one cannot: the interpreter rewrites Triton."""

    def __init__(self, chips: Sequence[Chip], process: Executor | None) -> None:
        self.chips = chips
        self._process = process

    def __call__(
        self,
        call: Callable[[], object],
        *,
        length: int | None = None,
        inexact: Collection[str] = (),
    ) -> set[str]:
        """As `inspect`, but returns the kernels' names."""
        return {each.kernel for each in self.inspect(call, length=length, inexact=inexact)}

    def inspect(
        self,
        call: Callable[[], object],
        *,
        length: int | None = None,
        inexact: Collection[str] = (),
    ) -> list[Compiled]:
        """Runs `call` once per chip with no kernel executed, and compiles what it launches.

        length: what the host gets when it reads an integer, such as a count of voxels.
        inexact: kernels that may divide approximately or fuse multiply-adds, as `tl.sin` does.
        """
        return self._compile_call(call, None if length is None else [length], inexact)

    def replay(self, call: Callable[[], object], log: DeviceLog) -> list[Compiled]:
        """As `inspect`, for a call that has run: the host reads what it read then."""
        results = self._compile_call(call, log.read_back, inexact=())
        ran = {launch.kernel.fn.__name__ for launch in log.launches}
        assert ran <= {result.kernel for result in results}
        return results

    def _compile_call(
        self, call: Callable[[], object], numbers: Sequence[object] | None, inexact: Collection[str]
    ) -> list[Compiled]:
        variants: list[Variant] = []
        for chip in self.chips:
            log, answers = DeviceLog(), itertools.cycle(numbers) if numbers else None
            with ChipDriver(chip).active(), STATE.changed(log=log, dry_run=True, answers=answers):
                call()
                variants += [launch.variant() for launch in log.launches]
        assert variants, "the call launched no kernel"
        mapped = self._process.map if self._process else map
        results = [each for some in mapped(_compile, dict.fromkeys(variants)) for each in some]
        for result in results:
            if result.inexact and result.kernel not in inexact:
                raise CompileError(f"{result.variant} uses {result.inexact}")
        return results


def _compile(variant: Variant) -> list[Compiled]:
    if variant.chip.startswith("sm_"):
        return [cuda.compile_variant(variant)]
    return [ascend.compile_variant(variant, each) for each in ascend.releases_for(variant.chip)]
