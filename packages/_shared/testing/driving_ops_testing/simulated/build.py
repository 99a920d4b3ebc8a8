"""Builds a final IR and the library's functions that it calls into a library for this machine."""

import ctypes
import functools
import re
from pathlib import Path

from ..compilers import ascend, host
from ..compilers.tools import cached, digest, run_tool
from .lowering import chip_llvm, in_upstream_terms, library_calls
from .retargeting import for_host

_FOLDER = Path(__file__).parent
_RECIPE = digest(
    host.RECIPE,
    *ascend.RELEASES,
    *((_FOLDER / f"{name}.py").read_text() for name in ("build", "lowering", "retargeting")),
)


@functools.cache
def core() -> ctypes.CDLL:
    library = host.load_support(_FOLDER / "core/entry_points.cpp")
    library.core_run.restype = ctypes.c_char_p
    return library


def build(final_ir: str, kernel: str, release: str) -> object:
    """A C function that runs one program, given the addresses of the kernel's arguments."""
    mlir = in_upstream_terms(final_ir)

    def produce(library: Path) -> None:
        called = [_library_function(name, release) for name in library_calls(mlir)]
        host.write_library(library, _kernel_object(mlir, kernel), *called)

    core()
    return ctypes.CDLL(str(cached(produce, mlir, kernel, release, _RECIPE))).start


def _kernel_object(mlir: str, kernel: str) -> Path:
    """Variants and releases that end in the same code share it."""

    def produce(path: Path) -> None:
        llvm = _with_null_scratch(chip_llvm(mlir))
        own = for_host(llvm + _starter(llvm, kernel), "start", "the kernel")
        host.write_object(own, path, optimised=False)  # the time goes in what it calls

    return cached(produce, mlir, kernel, _RECIPE)


def _with_null_scratch(llvm: str) -> str:
    """Passes each library function one more argument, a null pointer.

    The compiler leaves out a last scratch buffer that a function, such as a shift, will not use.
    The function still reads its descriptor, which here would be at whatever a register last held.
    """
    llvm = re.sub(r"(declare void @_mlir_ciface_\w+\(.+)\)", r"\1, ptr)", llvm)
    return re.sub(r"(call void @_mlir_ciface_\w+\(.+)\)", r"\1, ptr null)", llvm)


def _starter(llvm: str, kernel: str) -> str:
    (parameters,) = re.findall(rf"^define void @{kernel}\((.*)\) ", llvm, re.M)
    types = [parameter.rpartition(" ")[0] for parameter in parameters.split(", ")]
    loads = "".join(
        f"%slot{at} = getelementptr ptr, ptr %arguments, i64 {at}\n"
        f"%address{at} = load ptr, ptr %slot{at}\n"
        f"%value{at} = load {kind}, ptr %address{at}\n"
        for at, kind in enumerate(types)
    )
    values = ", ".join(f"{kind} %value{at}" for at, kind in enumerate(types))
    body = f"{loads}call void @{kernel}({values})\nret void\n"
    return f"define void @start(ptr %arguments) {{\n{body}}}\n"


@functools.cache
def _library_function(name: str, release: str) -> Path:
    """Its object file, with all that it calls."""
    entry = f"_mlir_ciface_{name}"

    def produce(path: Path) -> None:
        options = ("--recursive", f"--func={entry}", "-S", "-o", "-")
        llvm = run_tool(host.LLVM / "llvm-extract", *options, ascend.op_library(release))
        host.write_object(for_host(llvm, entry, name), path, optimised=True)

    return cached(produce, entry, release, _RECIPE)
