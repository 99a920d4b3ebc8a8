"""Runs the accelerator backends without an accelerator: CPU tensors, Triton's interpreter."""

import os
from collections.abc import Callable
from typing import Any

import pytest
import torch

from ..chips import CHIPS, CHIPS_BY_NAME, ChipDriver
from .torch_calls import DeviceCalls

_DEFAULT_CHIPS = {"npu": "Ascend910B4", "cuda": "sm_80"}
_DISPATCH_KEYS = {"npu": "PrivateUse1", "cuda": "CUDA"}


def add_options(parser: pytest.Parser) -> None:
    parser.addoption(
        "--chip", choices=[chip.name for chip in CHIPS], help="whose limits an interpreter uses"
    )


def install(config: pytest.Config, kind: str) -> None:
    """Call before Triton or any op package is imported."""
    chip = CHIPS_BY_NAME[config.getoption("chip") or _DEFAULT_CHIPS[kind]]
    if chip.kind != kind:
        raise pytest.UsageError(f"--chip {chip.name} does not go with the {kind} interpreter")
    os.environ["TRITON_INTERPRET"] = "1"
    os.environ["DRIVING_OPS_ALWAYS_DISPATCH"] = "1"
    from triton.backends import backends

    if ("ascend" in backends) != (kind == "npu"):
        needed = "triton-ascend" if kind == "npu" else "upstream triton"
        raise pytest.UsageError(f"the {kind} interpreter needs an environment with {needed}")

    from . import fixtures, language, launches, memory

    ChipDriver(chip).activate()
    language.install()
    memory.install(kind)
    launches.install()
    _route_ops(_DISPATCH_KEYS[kind])
    config.pluginmanager.register(fixtures)


def _route_ops(key: str) -> None:
    """Registers a jump to the `key` implementation in place of each op's C++ kernel."""
    register: Callable[..., None] = torch.library.Library.impl
    keys = torch._C.DispatchKeySet(getattr(torch._C.DispatchKey, key))

    def register_rerouted(
        library: Any, name: str, function: Any, dispatch_key: str = "", **options: Any
    ) -> None:
        def on_accelerator(*arguments: Any) -> Any:
            with DeviceCalls():
                return getattr(torch.ops.driving_ops, name).default.redispatch(keys, *arguments)

        is_cpu_kernel = library.ns == "driving_ops" and dispatch_key == "CPU"
        register(
            library, name, on_accelerator if is_cpu_kernel else function, dispatch_key, **options
        )

    torch.library.Library.impl = register_rerouted  # type: ignore[method-assign,assignment]
