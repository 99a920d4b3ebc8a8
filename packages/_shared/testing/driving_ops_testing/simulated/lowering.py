"""Does for a final IR what CANN's last step would: turns it into the chip's LLVM IR."""

import re

from ..compilers import ascend, host
from ..compilers.tools import CompileError

_ADDRESS_SPACES = {"gm": 1, "ub": 6}
_PIPES = {"S": 0, "V": 1, "M": 2, "MTE1": 3, "MTE2": 4, "MTE3": 5, "ALL": 6}
_INSTRUCTIONS = {
    "set_flag": "SET.FLAG.IMM",
    "wait_flag": "WAIT.FLAG.IMM",
    "pipe_barrier": "BARRIER",
}
_BYTES = "memref<?xi8, 6>"
_DESCRIPTOR = "!llvm.struct<(ptr<6>, ptr<6>, i64, array<1 x i64>, array<1 x i64>)>"
_HELPERS = f"""
func.func private @llvm.hivm.SET.FLAG.IMM(i64, i64, i64)
func.func private @llvm.hivm.WAIT.FLAG.IMM(i64, i64, i64)
func.func private @llvm.hivm.BARRIER(i64)
func.func private @llvm.hivm.GET.BLOCK.IDX() -> i64
func.func private @llvm.hivm.GET.CTRL() -> i64
func.func private @llvm.hivm.SET.CTRL(i64)
func.func private @llvm.hivm.SBITSET0(i64, i64) -> i64

func.func private @set_mask_norm() {{
  %mask_mode = arith.constant 56 : i64
  %old = func.call @llvm.hivm.GET.CTRL() : () -> i64
  %new = func.call @llvm.hivm.SBITSET0(%old, %mask_mode) : (i64, i64) -> i64
  func.call @llvm.hivm.SET.CTRL(%new) : (i64) -> ()
  return
}}

func.func private @bytes_at(%address: i64) -> {_BYTES} {{
  %pointer = llvm.inttoptr %address : i64 to !llvm.ptr<6>
  %0 = llvm.mlir.zero : {_DESCRIPTOR}
  %1 = llvm.insertvalue %pointer, %0[0] : {_DESCRIPTOR}
  %2 = llvm.insertvalue %pointer, %1[1] : {_DESCRIPTOR}
  %bytes = builtin.unrealized_conversion_cast %2 : {_DESCRIPTOR} to {_BYTES}
  return %bytes : {_BYTES}
}}
"""
_CONSTANTS = "\n%no_offset = arith.constant 0 : index" + "".join(
    f"\n%number_{number} = arith.constant {number} : i64" for number in range(8)
)
_ATTRIBUTES = re.compile(r" \{[A-Za-z][^{}\n]*\}")


def in_upstream_terms(final_ir: str) -> str:
    """Instructions are calls of `llvm.hivm.*`, as in the library. Uncached loads are marked."""
    mlir = "\n".join(map(_upstream_line, final_ir.splitlines()))
    if unknown := re.search(r"\bhivm\.hir\.\w+", mlir):
        raise CompileError(f"no model of {unknown[0]}")
    return mlir


def library_calls(mlir: str) -> list[str]:
    """The functions of the op library that IR in upstream terms declares."""
    return re.findall(r"func\.func private @(\w+)\(.*llvm\.emit_c_interface", mlir)


def chip_llvm(mlir: str) -> str:
    # Upstream's verifier refuses some reshapes that this one allows.
    return host.to_llvm(mlir, optimiser=ascend.program(ascend.RELEASES[-1], "bishengir-opt"))


def _upstream_line(line: str) -> str:
    if line.startswith("module "):
        return "module {" + _HELPERS
    if "annotation.mark" in line:
        return ""
    is_uncached = "disableDCache" in line
    line = re.sub(r"#hivm\.address_space<(\w+)>", lambda m: str(_ADDRESS_SPACES[m[1]]), line)
    line = _ATTRIBUTES.sub("", re.sub(r" attributes \{.*\}", "", line))
    if "func.func private" in line:
        return line + " attributes {llvm.emit_c_interface}"
    if "func.func" in line:
        return line + _CONSTANTS
    if is_uncached:
        return line.replace("] :", "] {nontemporal = true} :")
    if found := re.search(r"hivm\.hir\.(set_flag|wait_flag|pipe_barrier)\[(.*)\]", line):
        operands = re.sub(r"<PIPE_(\w+)>", lambda m: f"%number_{_PIPES[m[1]]}", found[2])
        operands = re.sub(r"<EVENT_ID(\d)>", r"%number_\1", operands)
        types = ", ".join("i64" for _ in operands.split(","))
        return f"func.call @llvm.hivm.{_INSTRUCTIONS[found[1]]}({operands}) : ({types}) -> ()"
    if found := re.search(r"%(\w+) = hivm\.hir\.pointer_cast\((%\w+)\) ?(\[.*?\])? : (.*)", line):
        name, address, sizes, result = found.groups("[]")
        return (
            f"%bytes_{name} = func.call @bytes_at({address}) : (i64) -> {_BYTES}\n"
            f"%{name} = memref.view %bytes_{name}[%no_offset]{sizes} : {_BYTES} to {result}"
        )
    line = re.sub(
        r"hivm\.hir\.bitcast (.*) -> ", r"builtin.unrealized_conversion_cast \1 to ", line
    )
    line = line.replace("hivm.hir.get_block_idx", "func.call @llvm.hivm.GET.BLOCK.IDX() : ()")
    return line.replace("hivm.hir.set_mask_norm", "func.call @set_mask_norm() : () -> ()")
