"""The arguments of an NPU kernel that was built for this machine."""

import ctypes
import re
from dataclasses import dataclass
from typing import Any

from ..compilers.variants import Variant, through_triton
from .state import STATE

_SCALARS: dict[str, Any] = {
    "i1": ctypes.c_bool,
    "i32": ctypes.c_int32,
    "i64": ctypes.c_int64,
    "f32": ctypes.c_float,
}


@dataclass(frozen=True)
class Signature:
    names: list[str]  # of the kernel's parameters that are not constants
    kinds: list[str]  # the types of all in the IR, where the compiler has added some

    @classmethod
    def of(cls, variant: Variant, ir: str) -> "Signature":
        source = through_triton(variant).src
        parameters = re.findall(rf"func\.func @{variant.kernel}\((.*?)\) attributes", ir)[0]
        names = [name for name in source.signature if name not in source.constants]
        return cls(names, re.findall(r"%arg\d+: (\w+)", parameters))

    def arguments(self, given: dict[str, Any], *grid: int) -> list[Any]:
        """The compiler's own come first, and those that describe the grid last."""
        values = [0, None, None, *(given[name] for name in self.names), *grid]
        pairs = zip(self.kinds, values, strict=True)
        return [part for kind, value in pairs for part in _parts(kind, value)]


def begin_launch(function: Any, spans: list[range], programs: int) -> None:
    """Calls a C function with the parameters of `Tensors::begin_launch`."""
    borders = [border for span in spans for border in (span.start, span.stop)]
    find_races = not STATE.full_size and programs > 1
    function((ctypes.c_size_t * len(borders))(*borders), len(spans), find_races)


def _parts(kind: str, value: Any) -> list[Any]:
    if kind != "memref":
        return [_SCALARS[kind](value)]
    address = 0 if value is None else value.data_ptr()
    offset, size, stride = 0, 0, 1
    return [ctypes.c_int64(field) for field in (address, address, offset, size, stride)]
