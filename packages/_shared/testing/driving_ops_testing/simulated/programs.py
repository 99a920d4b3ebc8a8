"""Runs the programs of a launch on the model of a core."""

import ctypes
import functools
from collections.abc import Iterable
from typing import Any

from ..compilers import ascend
from ..compilers.variants import Variant
from ..emulation.native_calls import Signature, begin_launch
from ..emulation.state import STATE, InstructionCounts, Launch
from .build import build, core


def run(launch: Launch, given: dict[str, Any], spans: list[range], order: Iterable[int]) -> None:
    variant = launch.variant()
    function, signature = loaded(variant, STATE.release)
    arguments = signature.arguments(given, launch.programs, 1, 1)
    addresses = (ctypes.c_void_p * len(arguments))(*map(ctypes.addressof, arguments))
    begin_launch(core().core_begin_launch, spans, launch.programs)
    for program in order:
        fault = core().core_run(function, addresses, program)
        assert fault is None, f"{variant.kernel}, by {STATE.release}: {fault.decode()}"
    counts = (ctypes.c_uint64 * len(InstructionCounts._fields))()
    core().core_read_counts(counts)
    launch.counts = InstructionCounts(*counts)


@functools.cache
def loaded(variant: Variant, release: str) -> tuple[object, Signature]:
    ir = ascend.compile_variant(variant, release).code
    return build(ir, variant.kernel, release), Signature.of(variant, ir)
