"""Runs the accelerator implementations without an accelerator, on CPU tensors."""

import os
import threading
from collections.abc import Callable
from importlib import import_module
from typing import Any

import pytest
import torch

from ..backend import Backend
from ..chips import CHIPS, CHIPS_BY_NAME, Chip, ChipDriver
from ..compilers.ascend import OP_LIBRARIES, RELEASES, releases_for
from ..compilers.variants import prepare_process
from . import launches
from .state import STATE
from .torch_calls import on_device

_DEFAULT_CHIPS = {"npu": "Ascend910B4", "cuda": "sm_80"}
_DISPATCH_KEYS = {"npu": "PrivateUse1", "cuda": "CUDA"}
# Ops run in turn, as on one stream: tiling, compiling and checking all read global state.
_ONE_AT_A_TIME = threading.RLock()


def add_options(parser: pytest.Parser) -> None:
    parser.addoption(
        "--chip", choices=[chip.name for chip in CHIPS], help="which one to stand in for"
    )
    parser.addoption(
        "--compiler",
        choices=RELEASES,
        help="the release of ascendnpu-ir whose output runs; default: the oldest on npu-rewritten, "
        "and the newest on npu-simulated",
    )


def install(config: pytest.Config, backend: Backend) -> None:
    """Call before Triton or any op package is imported."""
    chip = CHIPS_BY_NAME[config.getoption("chip") or _DEFAULT_CHIPS[backend.kind]]
    if chip.kind != backend.kind:
        raise pytest.UsageError(f"--chip {chip.name} does not go with {backend.name}")
    os.environ["TRITON_INTERPRET"] = "1" if backend.interpreted else "0"
    import triton

    if ("ascend" in triton.backends.backends) != (backend.kind == "npu"):
        needed = "triton-ascend" if backend.kind == "npu" else "upstream triton"
        raise pytest.UsageError(f"{backend.name} needs an environment with {needed}")

    ChipDriver(chip).activate()
    if backend.interpreted:
        _install_interpreter()
    else:
        STATE.release = _release(config, backend, chip)
        prepare_process(backend.kind)
        programs = import_module(f"..{backend.name.removeprefix('npu-')}.programs", __name__)
        launches.install(triton.JITFunction, programs.run)
    _route_ops(_DISPATCH_KEYS[backend.kind])


def _release(config: pytest.Config, backend: Backend, chip: Chip) -> str:
    named: str | None = config.getoption("compiler")
    if backend.name == "npu-rewritten":
        return named or releases_for(chip.name)[0]
    if named not in (None, *OP_LIBRARIES) or not chip.name.startswith("Ascend910"):
        raise pytest.UsageError(f"{backend.name} needs a 910, and one of {', '.join(OP_LIBRARIES)}")
    return named or RELEASES[-1]


def _install_interpreter() -> None:
    from triton.runtime.interpreter import InterpretedFunction

    from ..interpreter import language, memory, programs

    language.install()
    memory.install()
    launches.install(InterpretedFunction, programs.run)


def _route_ops(key: str) -> None:
    """Registers a jump to the `key` implementation in place of each op's C++ kernel."""
    register: Callable[..., None] = torch.library.Library.impl
    keys = torch._C.DispatchKeySet(getattr(torch._C.DispatchKey, key))

    def register_rerouted(
        library: Any, name: str, function: Any, dispatch_key: str = "", **options: Any
    ) -> None:
        def on_accelerator(*arguments: Any) -> Any:
            if STATE.cpu_kernels:
                return function(*arguments)
            with _ONE_AT_A_TIME, on_device():
                return getattr(torch.ops.driving_ops, name).default.redispatch(keys, *arguments)

        is_cpu_kernel = library.ns == "driving_ops" and dispatch_key == "CPU"
        register(
            library, name, on_accelerator if is_cpu_kernel else function, dispatch_key, **options
        )

    torch.library.Library.impl = register_rerouted  # type: ignore[method-assign,assignment]
