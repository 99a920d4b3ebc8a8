"""Compiles for an NVIDIA GPU, and looks for spills and for arithmetic unlike the CPU's."""

import re
from pathlib import Path

from ..chips import CHIPS_BY_NAME
from .tools import CompileError, cached, run_tool
from .variants import Compiled, Variant, through_triton

_RECIPE = Path(__file__).read_text()
_MOST_STACK_BYTES = 64  # of a thread: values that did not fit its registers go there
_APPROXIMATE_PTX = re.compile(r"\b(?:div\.full|(?:div|rcp|sqrt)\.approx)(?:\.ftz)?\.f32(?:x2)?\b")
_FUSED_PTX = re.compile(r"\bfma\.rn(?:\.ftz)?\.f32(?:x2)?\b")
# The assembler builds these correctly rounded operations out of single fused multiply-adds.
_EXPANDED_PTX = re.compile(r"\b(?:div|rcp|sqrt)\.rn\b")


def compile_variant(variant: Variant) -> Compiled:
    import triton

    compiled = through_triton(variant)
    if compiled.metadata.shared > CHIPS_BY_NAME[variant.chip].buffer_bytes:
        raise CompileError(f"{variant} needs {compiled.metadata.shared} bytes of shared memory")
    ptx, cubin = compiled.asm["ptx"], compiled.asm["cubin"]
    (stack_bytes,) = re.findall(r"STACK:(\d+)", _inspect(cubin, "cuobjdump", "-res-usage"))
    if int(stack_bytes) > _MOST_STACK_BYTES:
        raise CompileError(f"{variant} spills {stack_bytes} bytes a thread")
    sass = _inspect(cubin, "nvdisasm", "--print-code", "--no-dataflow")
    inexact = inexact_instructions(ptx, sass, may_fuse=compiled.metadata.enable_fp_fusion)
    return Compiled(variant, triton.__version__, ptx, sass, inexact=inexact)


def inexact_instructions(ptx: str, sass: str, *, may_fuse: bool = False) -> tuple[str, ...]:
    """What the PTX asks for, and what the assembler fused although the PTX does not."""
    found = set(_APPROXIMATE_PTX.findall(ptx))
    if not may_fuse:
        fused = r"\bFFMA2\b" if _EXPANDED_PTX.search(ptx) else r"\bFFMA2?\b"
        found.update(_FUSED_PTX.findall(ptx), re.findall(fused, sass))
    return tuple(sorted(found))


def _inspect(cubin: bytes, tool: str, *options: str) -> str:
    import triton

    def produce(result: Path) -> None:
        result.write_bytes(cubin)
        program = Path(triton.__file__).parent / "backends/nvidia/bin" / tool
        result.write_text(run_tool(program, *options, result))

    return cached(produce, cubin.hex(), tool, triton.__version__, _RECIPE).read_text()
