"""Counts read from a kernel's PTX, or its final IR for a 910: a 950's has no loops left."""

import math
import re
from collections.abc import Iterator

# After release 1.0.0, operations have been turned into calls.
_LOADS = ("hivm.hir.load", "call @load_gm_to_ubuf")
_STORES = ("hivm.hir.store", "call @store_ubuf_to_gm")
_WAITS = ("wait_flag", "pipe_barrier[<PIPE_MTE2>]", "pipe_barrier[<PIPE_ALL>]")
_FIXED_TRIPS = re.compile(r"scf\.for \S+ = %c0\w* to %c(\d+)\w* step %c1\b")
_WRITTEN_SHAPE = re.compile(r"outs\(\S+ : memref<((?:\d+x)+)")
_GLOBAL_ACCESS = re.compile(r"\b(ld|st)\.global\S*?(?:\.v(\d))?\.[bfsu](\d+)")


def _loops(ir: str) -> Iterator[list[str]]:
    """The lines of each `scf.for`, outer loops first."""
    lines = ir.splitlines()
    for first, line in enumerate(lines):
        if "scf.for " in line:
            closing = line[: len(line) - len(line.lstrip())] + "}"
            last = next(at for at in range(first, len(lines)) if lines[at].startswith(closing))
            yield lines[first : last + 1]


def _count(lines: list[str], *texts: str) -> int:
    return sum(text in line for line in lines for text in texts)


def row_copies_per_wait(ir: str) -> list[int]:
    """For each gather of rows, how many copies the NPU starts before it waits for one."""
    counts = []
    for loop in _loops(ir):
        trips = _FIXED_TRIPS.search(loop[0])
        if trips and "ExtractedLoadOrStore" in loop[-1] and _count(loop, *_LOADS):
            counts.append(1 if _count(loop, *_WAITS) else int(trips[1]))
    return counts


def stores_per_task(ir: str) -> float:
    """The copies to device memory in the outermost loop; infinite if a loop within it has one."""
    tasks, *inner = _loops(ir)
    if any(_count(loop, *_STORES) for loop in inner):
        return math.inf
    return _count(tasks, *_STORES)


def largest_write_per_segment(ir: str) -> int:
    """The most elements that one operation writes in the loop that sums a segment at a time.

    Only the IR of release 1.0.0 shows this.
    """
    _, *inner = _loops(ir)
    segments = next(loop for loop in inner if _count(loop, "vreduce <sum>"))
    shapes = _WRITTEN_SHAPE.findall("\n".join(segments))
    return max(math.prod(map(int, shape.split("x")[:-1])) for shape in shapes)


def access_bits(ptx: str, kind: str) -> set[int]:
    """The widths of the `"ld"` or the `"st"` instructions on global memory."""
    accesses = _GLOBAL_ACCESS.findall(ptx)
    return {int(lanes or 1) * int(bits) for found, lanes, bits in accesses if found == kind}


def assert_no_packed_product(sass: str) -> None:
    """Triton 3.6's assembler fuses a packed product with a sum, although fusion is off."""
    assert re.search(r"\bFMUL\b", sass)
    assert not re.search(r"\b(FMUL2|FFMA2)\b", sass)
