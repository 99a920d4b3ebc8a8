"""Runs the programs of a launch in a kernel's native build."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

from ..compilers import ascend
from ..compilers.variants import Variant
from ..emulation.native_calls import Signature, begin_launch
from ..emulation.state import STATE, Launch
from .build import build, support


def run(launch: Launch, given: dict[str, Any], spans: list[range], order: Iterable[int]) -> None:
    variant = launch.variant()
    function, signature = _load(variant, STATE.release, STATE.full_size)
    *arguments, _, y, z = signature.arguments(given, launch.programs, 1, 1, 0, 0, 0)
    begin_launch(support().begin_launch, spans, launch.programs)
    for program in order:
        support().begin_program(program)
        function(*arguments, program, y, z)
    fault = support().first_fault()
    assert fault is None, f"{variant.kernel}: {fault.decode()}"


@functools.cache
def _load(
    variant: Variant, release: str, vectorised: bool
) -> tuple[Callable[..., None], Signature]:
    ascend.compile_variant(variant, release)  # the later passes must accept it too
    ir = ascend.rewritten_ir(variant, release)
    return build(ir, vectorised=vectorised)[variant.kernel], Signature.of(variant, ir)
