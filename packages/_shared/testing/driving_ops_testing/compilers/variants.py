"""Takes a variant through Triton itself: to a cubin, or to the input of Huawei's compiler."""

import contextlib
import functools
import importlib
import inspect
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from ..chips import CHIPS_BY_NAME, ChipDriver
from ..toolchains import CACHE
from .tools import CompileError, digest

_SHARED_SOURCES = Path(__file__).parents[3]


@dataclass(frozen=True)
class Pointer:
    """What Triton reads of a tensor argument when it picks a variant."""

    dtype: torch.dtype
    misalignment: int

    def data_ptr(self) -> int:
        return self.misalignment


@dataclass(frozen=True)
class Variant:
    """A launch, reduced to what decides the code that is compiled."""

    chip: str
    module: str
    kernel: str
    arguments: tuple[tuple[str, object], ...]


@dataclass(frozen=True)
class Compiled:
    """What one compiler made of a variant."""

    variant: Variant
    release: str  # of ascendnpu-ir, or of Triton on CUDA
    code: str  # the NPU's final IR, with its buffers and waits, or PTX
    sass: str = ""
    scalar_warnings: tuple[str, ...] = ()  # vector operations that an NPU runs lane by lane
    inexact: tuple[str, ...] = ()  # CUDA instructions that round unlike the CPU's arithmetic

    @property
    def kernel(self) -> str:
        return self.variant.kernel

    @property
    def chip(self) -> str:
        return self.variant.chip

    @property
    def arguments(self) -> dict[str, object]:
        return dict(self.variant.arguments)


def prepare_process(kind: str) -> None:
    """Turns the interpreter off, and leaves out the steps that need CANN."""
    os.environ.pop("TRITON_INTERPRET", None)
    if kind == "npu":
        _stop_before_huaweis_compiler()


@functools.cache
def through_triton(variant: Variant, retries: int = 3) -> Any:
    """Triton's `CompiledKernel`, by its own launch path. An NPU's "npubin" is linalg text."""
    import triton

    declared = getattr(importlib.import_module(variant.module), variant.kernel)
    os.environ["TRITON_CACHE_DIR"] = str(_triton_cache(variant.module))
    # A kernel remembers its first target, so each compilation gets a new one.
    kernel = triton.jit(declared.fn, do_not_specialize=declared.do_not_specialize)
    arguments = dict(variant.arguments)
    if variant.chip.startswith("Ascend950"):
        arguments.update(compile_on_910_95=True, multibuffer=False, enable_select_analysis=True)
    try:
        # triton-ascend prints advice about those options.
        with ChipDriver(CHIPS_BY_NAME[variant.chip]).active(), contextlib.redirect_stdout(None):
            return kernel.run(grid=(1,), warmup=True, **arguments)
    except Exception as error:
        if retries and "[ConvertTritonIRToLinalgIR]" in str(error):  # as `launch` does
            return through_triton(variant, retries - 1)
        causes = [str(error)]
        while error.__cause__ is not None:
            error = error.__cause__  # type: ignore[assignment]
            causes.append(str(error))
        raise CompileError("\n".join([f"{variant} does not compile:", *causes])) from None


def _triton_cache(module: str) -> Path:
    """One that real devices never read, and a new one after any edit that could reach the module.

    Triton's own keys leave out the global constants that a kernel reads.
    """
    folders = [_SHARED_SOURCES, *getattr(sys.modules.get("driving_ops"), "__path__", [])]
    if not module.startswith("driving_ops."):  # a test's own kernel
        folders.append(Path(inspect.getfile(sys.modules[module])).parent)
    return CACHE / "triton" / _python_digest(*map(Path, folders))


@functools.cache
def _python_digest(*folders: Path) -> str:
    return digest(*(file.read_text() for each in folders for file in sorted(each.rglob("*.py"))))


def _stop_before_huaweis_compiler() -> None:
    from triton.backends import backends
    from triton.backends.ascend.compiler import _parse_linalg_metadata

    backend = backends["ascend"].compiler
    add_stages = backend.add_stages

    def add_stages_without_cann(self: Any, stages: dict[str, Any], options: Any) -> None:
        add_stages(self, stages, options)
        stages["npubin"] = lambda *given: _parse_linalg_metadata(*given)[0].encode()

    backend.add_stages = add_stages_without_cann
