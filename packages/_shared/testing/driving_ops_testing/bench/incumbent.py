"""How a package's benchmarks/incumbents.py describes the libraries that people use today."""

import inspect
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from types import CodeType, FrameType, SimpleNamespace
from typing import Any

import torch
from torch import Tensor

from .passes import TOLERANCE
from .timing import Call

Arguments = SimpleNamespace


@dataclass(frozen=True)
class Incumbent:
    """Another library's form of a public function. It joins every case that calls that function.

    replaces: that function, or one in the benchmarks' own folder that chains several.
    bind: takes our call's arguments, by name, and returns the call to time. What a model would do
        once, or would hold in that library's convention anyway, it does beforehand. It raises
        ImportError without the library, and NotImplementedError for arguments that it lacks.
    compared: takes the arguments and a result, ours or theirs, and returns what must agree.
    tolerance: how far floats may be apart, as a share of their size.
    """

    name: str
    devices: Sequence[str]
    replaces: Callable[..., Any]
    bind: Callable[[Arguments], Call]
    compared: Callable[[Arguments, Any], Any] = lambda _, results: results
    tolerance: float = TOLERANCE


def mmcv_ops() -> Any:
    return import_module("mmcv.ops")


def mx_driving() -> Any:
    return import_module("mx_driving")


def openpcdet(module: str) -> Any:
    """A module of `pcdet.ops`, which wraps one of OpenPCDet's extensions."""
    return import_module(f"pcdet.ops.{module}")


def bevfusion_ops() -> Any:
    return import_module("projects.BEVFusion.bevfusion.ops")


def alike(library: Callable[[], Any], name: str) -> Callable[[Arguments], Call]:
    """A `bind` for the library's function `name`, which takes our arguments in our order."""
    return lambda call: partial(getattr(library(), name), *vars(call).values())


def require(condition: bool, lack: str) -> None:
    if not condition:
        raise NotImplementedError(f"it has no {lack}")


def with_z_origin(z_origin: str, boxes: Tensor, call: Arguments) -> Tensor:
    """Boxes of `call`, for a library that has z at `z_origin`."""
    levels = {"bottom": 0, "center": 0.5}
    moved = boxes.clone(memory_format=torch.contiguous_format)
    moved[..., 2] += (levels[z_origin] - levels[call.z_origin]) * boxes[..., 5]
    return moved


def declared_incumbents() -> list[Incumbent]:
    """Those of the `incumbents` module on the path, if there is one."""
    return import_module("incumbents").INCUMBENTS if find_spec("incumbents") else []


@dataclass(frozen=True)
class PublicCall:
    code: CodeType
    arguments: Arguments

    def is_of(self, function: Callable[..., Any]) -> bool:
        return self.code is inspect.unwrap(function).__code__


class _Reached(BaseException):
    pass


def public_call(ours: Callable[..., Any], inputs: Sequence[Any]) -> PublicCall:
    """The first call that a case makes into a package, stopped before it runs.

    So a case's settings are written once, and not again for each incumbent. A function that an
    incumbent replaces counts as such a call, wherever it is defined.
    """
    replaced = {inspect.unwrap(one.replaces).__code__ for one in declared_incumbents()}

    def stop_in_package(frame: FrameType, event: str, _: object) -> None:
        in_package = frame.f_globals.get("__name__", "").startswith("driving_ops.")
        if event == "call" and (in_package or frame.f_code in replaced):
            names = inspect.getargs(frame.f_code).args
            arguments = Arguments(**{name: frame.f_locals[name] for name in names})
            raise _Reached(PublicCall(frame.f_code, arguments))

    sys.setprofile(stop_in_package)
    try:
        ours(*inputs)
    except _Reached as reached:
        found: PublicCall = reached.args[0]
        return found
    finally:
        sys.setprofile(None)
    raise ValueError(f"ours must call a package, got {ours}")
