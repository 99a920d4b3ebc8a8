"""Builds an NPU kernel's IR for this machine's processor, with upstream MLIR and LLVM."""

import ctypes
import platform
import re
from pathlib import Path

from ..toolchains import MLIR
from .tools import cached, digest, run_tool

LLVM = MLIR.folder / "bin"
TRIPLE = f"-mtriple={platform.machine()}-linux-gnu"
# These name the C++ compiler's release and this processor's instructions.
_HOST_MACROS = run_tool("c++", "-march=native", "-dM", "-E", "-xc++", "-").splitlines()
RECIPE = digest(Path(__file__).read_text(), MLIR.name, *sorted(_HOST_MACROS))  # for cache keys
_TO_LLVM = (
    *("--expand-strided-metadata", "--lower-affine", "--convert-scf-to-cf"),
    *("--arith-expand=include-bf16", "--convert-math-to-llvm", "--finalize-memref-to-llvm"),
    *("--convert-func-to-llvm", "--convert-cf-to-llvm", "--convert-index-to-llvm"),
    *("--convert-arith-to-llvm", "--reconcile-unrealized-casts"),
)
_CPP_OPTIONS = (
    *("-std=c++17", "-O2", "-ftree-vectorize", "-march=native", "-ffp-contract=off"),
    *("-fno-math-errno", "-fvisibility-inlines-hidden", "-Wall", "-Wextra", "-Werror"),
)
_HEADERS = sorted(Path(__file__).parents[1].rglob("*.h"))


def to_llvm(mlir: str, *first_passes: str, optimiser: Path = LLVM / "mlir-opt") -> str:
    lenient = "--allow-unregistered-dialect"
    unverified = ("--verify-each=false", "--mlir-print-assume-verified")  # the next tool verifies
    lowered = run_tool(optimiser, lenient, *unverified, *first_passes, *_TO_LLVM, text=mlir)
    return run_tool(LLVM / "mlir-translate", lenient, "--mlir-to-llvmir", text=lowered)


def with_chip_arithmetic(llvm: str) -> str:
    """A chip's casts saturate, and its divisions by zero do not trap."""
    llvm = re.sub(
        r"fpto([su]i) (\w+) (\S+) to (\w+)", r"call \4 @llvm.fpto\1.sat.\4.\2(\2 \3)", llvm
    )
    return re.sub(
        r"%([\w.]+) = ([su](?:div|rem)) (\w+) (\S+), (%[\w.]+)",
        r"%zero\1 = icmp eq \3 \5, 0\n%by\1 = select i1 %zero\1, \3 1, \3 \5\n"
        r"%\1 = \2 \3 \4, %by\1",
        llvm,
    )


def write_object(llvm: str, path: Path, *, optimised: bool) -> None:
    options = ("-mcpu=native", "-relocation-model=pic", "-filetype=obj")
    run_tool(LLVM / "llc", "-O1" if optimised else "-O0", *options, "-o", path, text=llvm)


def write_library(path: Path, *objects: Path) -> None:
    run_tool("cc", "-shared", *objects, "-lm", "-o", path)


def load_support(source: Path) -> ctypes.CDLL:
    """Builds and loads C++ that kernels loaded later can call."""

    def produce(library: Path) -> None:
        run_tool("c++", *_CPP_OPTIONS, "-shared", "-fPIC", source, "-o", library)

    texts = [file.read_text() for file in (source, *_HEADERS)]
    return ctypes.CDLL(str(cached(produce, RECIPE, *texts)), ctypes.RTLD_GLOBAL)
