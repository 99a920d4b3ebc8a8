"""Builds rewritten IR into a library for this machine, with upstream MLIR and LLVM."""

import ctypes
import functools
import platform
import re
import sys
from pathlib import Path

from ..compilers.tools import cached, run_tool
from .cpu_forms import in_upstream_terms

# `ci/nox -s ascend` installs them beside the environment that runs the tests.
_TOOLS = Path(sys.prefix).resolve().parent / "env-mlir/bin"
_TO_BUFFERS = (
    "--convert-elementwise-to-linalg",
    "--empty-tensor-to-alloc-tensor",
    "--one-shot-bufferize=allow-return-allocs-from-loops",
    "--buffer-loop-hoisting",
    "--buffer-deallocation-pipeline",
    "--convert-bufferization-to-memref",
    "--convert-linalg-to-loops",
)
_TO_LLVM = (
    *("--expand-strided-metadata", "--lower-affine", "--convert-scf-to-cf"),
    *("--arith-expand=include-bf16", "--convert-math-to-llvm", "--finalize-memref-to-llvm"),
    *("--convert-func-to-llvm", "--convert-cf-to-llvm", "--convert-index-to-llvm"),
    *("--convert-arith-to-llvm", "--reconcile-unrealized-casts"),
)
# None of these passes reorders or fuses float arithmetic.
_VECTORISE = (
    f"-mtriple={platform.machine()}-linux-gnu",
    "-mcpu=native",
    "-passes=function(instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(loop-rotate,licm),"
    "loop-vectorize,instsimplify,simplifycfg)",
)
_SUPPORT_CALLS = {
    "malloc": "new_tile",
    "free": "free_tile",
    "memrefCopy": "copy_strided",
    "llvm.memcpy.p0.p0.i64": "copy_bytes",
}


@functools.cache
def support() -> ctypes.CDLL:
    source = Path(__file__).with_name("support.cpp")

    def produce(library: Path) -> None:
        run_tool("c++", "-std=c++17", "-O2", "-shared", "-fPIC", source, "-o", library)

    return ctypes.CDLL(str(cached(produce, source.read_text())), ctypes.RTLD_GLOBAL)


def build(rewritten_ir: str, *, vectorised: bool) -> ctypes.CDLL:
    """The kernel as a function that runs one program. Vectorising pays at model sizes only."""
    upstream = _mark_single_accesses(in_upstream_terms(rewritten_ir))

    def produce(library: Path) -> None:
        lenient, objects = "--allow-unregistered-dialect", library.with_suffix(".o")
        lowered = run_tool(_TOOLS / "mlir-opt", lenient, *_TO_BUFFERS, *_TO_LLVM, text=upstream)
        llvm = run_tool(_TOOLS / "mlir-translate", lenient, "--mlir-to-llvmir", text=lowered)
        llvm = _as_on_a_chip(llvm)
        if vectorised:
            llvm = run_tool(_TOOLS / "opt", "-S", *_VECTORISE, text=llvm)
        options = ("-O1", "-mcpu=native", "-relocation-model=pic", "-filetype=obj")
        run_tool(_TOOLS / "llc", *options, "-o", objects, text=llvm)
        run_tool("cc", "-shared", objects, "-lm", "-o", library)

    support()
    return ctypes.CDLL(str(cached(produce, upstream, str(vectorised), Path(__file__).read_text())))


def _mark_single_accesses(ir: str) -> str:
    """Only these and copies reach a tensor. The mark tells them from a tile's lanes in LLVM IR."""
    return re.sub(r"(memref\.(?:load|store) [^\]]*\])(?: \{.*?\})?", r"\1 {nontemporal = true}", ir)


def _as_on_a_chip(llvm: str) -> str:
    """Adds the bounds checks. A chip's casts saturate, and its divisions by zero do not trap."""
    llvm = re.sub(
        r"^declare void @llvm\.memcpy.*",
        "declare void @copy_bytes(ptr, ptr, i64, i1)",
        llvm,
        flags=re.M,
    )
    llvm = llvm.replace("declare ptr @malloc", "declare noalias ptr @malloc")
    for name, replacement in _SUPPORT_CALLS.items():
        llvm = llvm.replace(f"@{name}(", f"@{replacement}(")
    llvm = re.sub(
        r"^(.*\b(load|store) .*ptr )(%\w+)(, align \d+), !nontemporal.*",
        lambda found: (
            f"%at{found.start()} = call ptr @checked_{found[2]}(ptr {found[3]})\n"
            f"{found[1]}%at{found.start()}{found[4]}"
        ),
        llvm,
        flags=re.M,
    )
    llvm = re.sub(
        r"fpto([su]i) (\w+) (\S+) to (\w+)", r"call \4 @llvm.fpto\1.sat.\4.\2(\2 \3)", llvm
    )
    llvm = re.sub(
        r"%(\w+) = ([su](?:div|rem)) (\w+) (\S+), (%\w+)",
        r"%zero\1 = icmp eq \3 \5, 0\n%by\1 = select i1 %zero\1, \3 1, \3 \5\n"
        r"%\1 = \2 \3 \4, %by\1",
        llvm,
    )
    return f"{llvm}\ndeclare ptr @checked_load(ptr)\ndeclare ptr @checked_store(ptr)\n"
