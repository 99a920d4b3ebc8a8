"""Runs the programs of a launch in a kernel's native build."""

import ctypes
import functools
import re
from collections.abc import Callable, Iterable
from typing import Any

from ..compilers import ascend
from ..compilers.variants import Variant, through_triton
from ..emulation.state import STATE, Launch
from .build import build, support

_SCALARS: dict[str, Any] = {
    "i1": ctypes.c_bool,
    "i32": ctypes.c_int32,
    "i64": ctypes.c_int64,
    "f32": ctypes.c_float,
}
_FAULTS = {
    1: "out-of-bounds load. An NPU keeps a load's mask only if it and the address come from "
    "`arange` and scalars: otherwise, clamp the address",
    2: "out-of-bounds store",
    4: "one program rewrites what another wrote. An NPU reads and writes back the lanes that a "
    "contiguous store leaves out by their data",
}


def run(launch: Launch, given: dict[str, Any], spans: list[range], order: Iterable[int]) -> None:
    variant = launch.variant()
    function, names, kinds = _load(variant, STATE.release, STATE.full_size)
    # The compiler's own arguments come first; the grid and the program's place in it come last.
    values = [0, None, None, *(given[name] for name in names), launch.programs, 1, 1]
    arguments = [
        part for kind, value in zip(kinds[:-3], values, strict=True) for part in _pass(kind, value)
    ]
    borders = [border for span in spans for border in (span.start, span.stop)]
    find_races = not STATE.full_size and launch.programs > 1
    support().begin_launch((ctypes.c_size_t * len(borders))(*borders), len(spans), find_races)
    for program in order:
        support().begin_program(program)
        function(*arguments, program, 0, 0)
    faults = [fault for bit, fault in _FAULTS.items() if bit & support().launch_faults()]
    assert not faults, f"{variant.kernel}: {'; '.join(faults)}"


@functools.cache
def _load(
    variant: Variant, release: str, vectorised: bool
) -> tuple[Callable[..., None], list[str], list[str]]:
    """The function, the names of the arguments that are not constants, and the types of all."""
    ir, source = ascend.rewritten_ir(variant, release), through_triton(variant).src
    parameters = re.findall(rf"func\.func @{variant.kernel}\((.*?)\) attributes", ir)[0]
    names = [name for name in source.signature if name not in source.constants]
    return (
        build(ir, vectorised=vectorised)[variant.kernel],
        names,
        re.findall(r"%arg\d+: (\w+)", parameters),
    )


def _pass(kind: str, value: Any) -> list[Any]:
    if kind != "memref":
        return [_SCALARS[kind](value)]
    address = 0 if value is None else value.data_ptr()
    offset, size, stride = 0, 0, 1
    return [ctypes.c_int64(field) for field in (address, address, offset, size, stride)]
