"""Builds rewritten IR into a library for this machine, with upstream MLIR and LLVM."""

import ctypes
import functools
import re
from pathlib import Path

from ..compilers import host
from ..compilers.tools import cached, run_tool
from .cpu_forms import in_upstream_terms

_TO_BUFFERS = (
    "--convert-elementwise-to-linalg",
    "--empty-tensor-to-alloc-tensor",
    "--one-shot-bufferize=allow-return-allocs-from-loops",
    "--buffer-loop-hoisting",
    "--buffer-deallocation-pipeline",
    "--convert-bufferization-to-memref",
    "--convert-linalg-to-loops",
)
# None of these passes reorders or fuses float arithmetic.
_VECTORISE = (
    host.TRIPLE,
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
_RECIPE = host.RECIPE + Path(__file__).read_text()


@functools.cache
def support() -> ctypes.CDLL:
    library = host.load_support(Path(__file__).with_name("support.cpp"))
    library.first_fault.restype = ctypes.c_char_p
    return library


def build(rewritten_ir: str, *, vectorised: bool) -> ctypes.CDLL:
    """The kernel as a function that runs one program. Vectorising pays at model sizes only."""
    upstream = _mark_single_accesses(in_upstream_terms(rewritten_ir))

    def produce(library: Path) -> None:
        llvm = host.with_chip_arithmetic(_with_checks(host.to_llvm(upstream, *_TO_BUFFERS)))
        if vectorised:
            llvm = run_tool(host.LLVM / "opt", "-S", *_VECTORISE, text=llvm)
        host.write_object(llvm, own := library.with_suffix(".o"), optimised=vectorised)
        host.write_library(library, own)

    support()
    return ctypes.CDLL(str(cached(produce, upstream, str(vectorised), _RECIPE)))


def _mark_single_accesses(ir: str) -> str:
    """Only these and copies reach a tensor. The mark tells them from a tile's lanes in LLVM IR."""
    return re.sub(r"(memref\.(?:load|store) [^\]]*\])(?: \{.*?\})?", r"\1 {nontemporal = true}", ir)


def _with_checks(llvm: str) -> str:
    """Sends allocations, copies and single accesses through support.cpp."""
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
    return f"{llvm}\ndeclare ptr @checked_load(ptr)\ndeclare ptr @checked_store(ptr)\n"
