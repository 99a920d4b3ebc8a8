"""Runs each release of Huawei's compiler, ascendnpu-ir, as far as it goes without CANN."""

import json
import os
import re
import subprocess
from pathlib import Path

from ..toolchains import ASCEND_COMPILERS
from .tools import CompileError, cached, run_tool
from .variants import Compiled, Variant, through_triton

RELEASES = tuple(ASCEND_COMPILERS)
# The op library of a 910B's vector cores, as LLVM bitcode, in the releases that ship it.
OP_LIBRARIES = {"1.1.0": "meta_op.aiv.bc", "1.2.0": "meta_op.aiv.c220.bc"}

_RECIPE = Path(__file__).read_text()
# Takes the place of CANN's last step, `hivmc`, and keeps the IR that it is given.
_LAST_STEP = '#!/bin/sh\ncase "$1" in *.mlir) cp "$1" final.mlir;; esac\n'
_SCALAR_WARNING = re.compile(r":(\d+):\d+\): warning: Op '(\S+)' will execute by scalar")
_VECTOR_DIVISION = re.compile(r"arith\.(?:ceil|floor)?div[su]i .*: tensor<\S*xi(?:8|16|32)>")
_MASK_ELEMENT = re.compile(r"(?:memref|affine)\.(?:load|store) .*: memref<(?:\S*x)?i1\b.*")


def releases_for(chip: str) -> tuple[str, ...]:
    """The releases that know `chip`."""
    return RELEASES[1:] if chip.startswith("Ascend950") else RELEASES


def compile_variant(variant: Variant, release: str) -> Compiled:
    """Compiles through buffer planning and the placing of waits."""
    linalg = exact_linalg(variant)
    options = [
        f"--target={variant.chip}",
        f"--enable-auto-multi-buffer={through_triton(variant).metadata.multibuffer}",
        "--enable-hfusion-compile=true",
        "--enable-triton-kernel-compile=true",
    ]

    def produce(result: Path) -> None:
        folder, compiler = result.parent, program(release, "bishengir-compile")
        (folder / "kernel.mlir").write_text(linalg)
        for name in ("hivmc", "hivmc-a5"):
            (folder / name).write_text(_LAST_STEP)
            (folder / name).chmod(0o755)
        path = os.pathsep.join([str(folder), str(compiler.parent), os.environ["PATH"]])
        finished = subprocess.run(
            [compiler, "kernel.mlir", *options, "-o", "kernel"],
            cwd=folder,
            env={**os.environ, "PATH": path},
            capture_output=True,
            text=True,
            check=False,
        )
        log, final = finished.stdout + finished.stderr, folder / "final.mlir"
        errors = [line[:400] for line in log.splitlines() if "error" in line.lower()]
        if finished.returncode or errors or not final.exists():
            cause = "\n".join(errors[:8]) or log[-2000:]
            raise CompileError(f"ascendnpu-ir {release} refuses {variant}:\n{cause}")
        result.write_text(json.dumps([final.read_text(), log]))

    code, log = json.loads(cached(produce, linalg, release, *options, _RECIPE).read_text())
    if access := _MASK_ELEMENT.search(code):
        raise CompileError(
            f"ascendnpu-ir {release} takes one lane of a packed mask for a byte in {variant}: "
            f"{access[0]}. Compute the mask of a scattered load or store by comparisons alone"
        )
    lines = linalg.splitlines()
    warnings = tuple(
        f"{operation} for {lines[int(line) - 1].strip()}"
        for line, operation in _SCALAR_WARNING.findall(log)
    )
    unplaced = log.count("will execute by scalar") - len(warnings)
    return Compiled(variant, release, code, scalar_warnings=warnings + ("unplaced",) * unplaced)


def rewritten_ir(variant: Variant, release: str) -> str:
    """The kernel after the HFusion passes, which put it in terms of what the chip can compute."""
    linalg = exact_linalg(variant)
    options = [
        f"--hacc-append-device-spec=target={variant.chip}",
        "--lower-hfusion-pipeline=enable-triton-kernel-compile=true",
    ]

    def produce(result: Path) -> None:
        result.write_text(run_tool(program(release, "bishengir-opt"), *options, text=linalg))

    return cached(produce, linalg, release, *options, _RECIPE).read_text()


def exact_linalg(variant: Variant) -> str:
    """The compiler's input, unless it holds something that every release is known to get wrong."""
    linalg: str = through_triton(variant).asm["npubin"].decode()
    if division := _VECTOR_DIVISION.search(linalg):
        raise CompileError(
            f"{variant.kernel} divides an integer vector, which an NPU does in float32: use "
            f"`quotient` or a shift ({division[0]})"
        )
    return linalg


def op_library(release: str) -> Path:
    return _installed(release, "lib", OP_LIBRARIES[release])


def program(release: str, name: str) -> Path:
    return _installed(release, "bin", name)


def _installed(release: str, folder: str, name: str) -> Path:
    path = ASCEND_COMPILERS[release].folder / "ascendnpuir" / folder / name
    if not path.exists():
        raise FileNotFoundError(f"{path} is missing: `ci/nox -s ascend` installs it")
    return path
