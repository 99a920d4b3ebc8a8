"""The fixtures that exist on the interpreter backends only."""

import multiprocessing
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager

import pytest
import triton.language as tl

from ..chips import CHIPS, Chip, ChipDriver
from .compiler import CompileError, Variant, compile_variant, prepare_process
from .state import STATE, DeviceLog, Launch, active_chip
from .torch_calls import DeviceCalls


@contextmanager
def _logging(*, dry_run: bool = False, length: int | None = None) -> Iterator[DeviceLog]:
    previous = STATE.log, STATE.dry_run, STATE.length
    STATE.log, STATE.dry_run, STATE.length = DeviceLog(), dry_run, length
    try:
        yield STATE.log
    finally:
        STATE.log, STATE.dry_run, STATE.length = previous


class KernelCompiler:
    """Compiles what a call launches, for every chip of the interpreter's kind."""

    def __init__(self, process: ProcessPoolExecutor) -> None:
        self.chips = [chip for chip in CHIPS if chip.kind == active_chip().kind]
        self._process = process
        self._inexact_instructions: dict[Variant, list[str]] = {}

    def __call__(
        self,
        call: Callable[[], object],
        *,
        length: int | None = None,
        inexact: Collection[str] = (),
    ) -> set[str]:
        """Runs `call` once per chip with no kernel executed; returns the kernels' names.

        length: what the host gets when it reads an integer, such as a count of voxels.
        inexact: kernels that may divide approximately or fuse multiply-adds, as `tl.sin` does.
        """
        variants = dict.fromkeys(self._record(call, length))
        assert variants, "the call launched no kernel"
        for variant in variants:
            if variant not in self._inexact_instructions:
                compiled = self._process.submit(compile_variant, variant)
                self._inexact_instructions[variant] = compiled.result()
            if self._inexact_instructions[variant] and variant.kernel not in inexact:
                raise CompileError(f"{variant} uses {self._inexact_instructions[variant]}")
        return {variant.kernel for variant in variants}

    def _record(self, call: Callable[[], object], length: int | None) -> list[Variant]:
        home, variants = active_chip(), []
        try:
            for chip in self.chips:
                ChipDriver(chip).activate()
                with _logging(dry_run=True, length=length) as log:
                    call()
                variants += [_variant(launch, chip) for launch in log.launches]
        finally:
            ChipDriver(home).activate()
        return variants


def _variant(launch: Launch, chip: Chip) -> Variant:
    function = launch.kernel.fn
    # The values of these never reach the compiler.
    placeholders = {
        name: 0.0 if annotation is tl.float32 else 0
        for name, annotation in function.__annotations__.items()
        if isinstance(annotation, tl.dtype)
    }
    arguments = tuple((launch.arguments | placeholders).items())
    return Variant(chip.compiled_as, function.__module__, function.__name__, arguments)


@pytest.fixture(scope="session")
def compile_kernels() -> Iterator[KernelCompiler]:
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, prepare_process, (active_chip().kind,)) as process:
        yield KernelCompiler(process)


@pytest.fixture
def device_log() -> Iterator[DeviceLog]:
    """The launches and host synchronisations of this test's ops."""
    with _logging() as log:
        yield log


@pytest.fixture
def device_calls() -> Iterator[None]:
    """Treats the whole test as an op's implementation, for code that is called directly."""
    with DeviceCalls():
        yield
