"""Compiles one kernel variant for one chip, with no device present.

This runs in a process of its own, because Triton's interpreter rewrites `triton.language`.
"""

import contextlib
import functools
import hashlib
import importlib
import importlib.metadata
import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from ..chips import CHIPS_BY_NAME, ChipDriver

# Each rounds differently from the CPU's arithmetic.
_INEXACT_PTX = re.compile(r"\b(?:div\.full|div\.approx|rcp\.approx|fma\.rn)(?:\.ftz)?\.f32\b")
# What Huawei's compiler says when all went well up to its last step, CANN's `hivmc`.
_CANN_IS_MISSING = re.compile(r"hivmc|Failed to run BiShengIR pipeline|\[ERROR\] Executing:")


class CompileError(AssertionError):
    """A kernel variant that a chip's compiler refuses."""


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


def prepare_process(kind: str) -> None:
    """Turns the interpreter off, and gives Triton a cache that real devices never read."""
    os.environ.pop("TRITON_INTERPRET", None)
    # Triton keys its cache on each kernel's source, so packages share what they have in common.
    recipe = Path(__file__).read_text()
    if kind == "npu":
        recipe += importlib.metadata.version("ascendnpu-ir")
    digest = hashlib.sha256(recipe.encode()).hexdigest()[:16]
    os.environ["TRITON_CACHE_DIR"] = str(Path(sys.prefix, "kernel-cache", digest))
    if kind == "npu":
        _replace_last_ascend_stage()


def compile_variant(variant: Variant) -> list[str]:
    """Compiles through Triton's own launch path; returns the inexact CUDA instructions used."""
    import triton

    chip = CHIPS_BY_NAME[variant.chip]
    ChipDriver(chip).activate()
    declared = getattr(importlib.import_module(variant.module), variant.kernel)
    # A kernel remembers its first target, so each compilation gets a new one.
    kernel = triton.jit(declared.fn, do_not_specialize=declared.do_not_specialize)
    arguments = dict(variant.arguments)
    if chip.name.startswith("Ascend950"):
        arguments.update(compile_on_910_95=True, multibuffer=False, enable_select_analysis=True)
    try:
        with contextlib.redirect_stdout(None):  # triton-ascend prints advice about those options
            compiled = kernel.run(grid=(1,), warmup=True, **arguments)
    except Exception as error:
        causes = [str(error)]
        while error.__cause__ is not None:
            error = error.__cause__  # type: ignore[assignment]
            causes.append(str(error))
        raise CompileError("\n".join([f"{variant} does not compile:", *causes])) from None
    if chip.kind == "npu":
        return []
    if compiled.metadata.shared > chip.buffer_bytes:
        raise CompileError(f"{variant} needs {compiled.metadata.shared} bytes of shared memory")
    return sorted(set(_INEXACT_PTX.findall(compiled.asm["ptx"])))


def _replace_last_ascend_stage() -> None:
    from triton.backends import backends

    backend = backends["ascend"].compiler
    add_stages = backend.add_stages

    def add_stages_without_cann(self: Any, stages: dict[str, Any], options: Any) -> None:
        add_stages(self, stages, options)
        stages["npubin"] = _lower_to_hivm

    backend.add_stages = add_stages_without_cann


@functools.cache
def _bishengir_folder() -> Path:
    return Path(str(importlib.import_module("ascendnpuir").__file__)).parent / "bin"


def _lower_to_hivm(linalg: str, metadata: dict[str, Any]) -> bytes:
    """Runs Huawei's compiler as far as it goes without CANN: through buffer planning."""
    from triton.backends.ascend.compiler import _parse_linalg_metadata

    linalg, _ = _parse_linalg_metadata(linalg, metadata)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.mlir").write_text(linalg)
        finished = subprocess.run(
            [
                _bishengir_folder() / "bishengir-compile",
                "kernel.mlir",
                f"--target={metadata['target'].arch}",
                f"--enable-auto-multi-buffer={metadata['multibuffer']}",
                "--enable-hfusion-compile=true",
                "--enable-triton-kernel-compile=true",
                f"--save-temps={folder}",
                "-o",
                "kernel",
            ],
            cwd=folder,
            env={**os.environ, "PATH": f"{_bishengir_folder()}{os.pathsep}{os.environ['PATH']}"},
            capture_output=True,
            text=True,
            check=False,
        )
        log = finished.stdout + finished.stderr
        lowered = list(Path(folder).rglob("module.hivm.opt.mlir"))
        errors = [
            line[:400]
            for line in log.splitlines()
            if "error" in line.lower() and not _CANN_IS_MISSING.search(line)
        ]
        if errors or not lowered:
            raise CompileError("\n".join(errors[:8]) or log[-2000:])
        return lowered[0].read_bytes()
