"""Takes an NPU variant through the front end of Triton 3.6, on which triton-ascend 3.6 is built.

PyPI has no such triton-ascend, so this is upstream's release, told to take Ascend's branches. That
finds what the language refuses or types differently since 3.2, and nothing of Huawei's lowering.
It needs a process of its own.
"""

import dataclasses
import importlib
import os
import sys
from types import ModuleType
from typing import Any
from unittest import mock

from ..toolchains import NEWER_TRITON, NEWER_TRITON_RELEASE
from .variants import Variant, through_triton

_GATHER_STEP = 16  # an NPU's tiles of gathered rows are any multiple of this wide


def prepare_process() -> None:
    sys.path.insert(0, str(NEWER_TRITON.folder))
    os.environ.pop("TRITON_INTERPRET", None)
    import triton

    assert triton.__version__ == NEWER_TRITON_RELEASE, "`ci/nox -s ascend` installs that Triton"
    triton.compiler.compile = _front_end_alone
    sys.modules["triton.language.extra.cann.extension"] = _slice_builtins()


def triton_ir(variant: Variant) -> str:
    import triton

    with mock.patch.dict(triton.backends.backends, ascend=None):
        importlib.import_module(variant.module)
    arguments = tuple((name, _as_upstream_allows(value)) for name, value in variant.arguments)
    return str(through_triton(dataclasses.replace(variant, chip="sm_80", arguments=arguments)))


def _as_upstream_allows(value: object) -> object:
    """Upstream alone wants a tile's sides to be powers of two."""
    if isinstance(value, int) and value > 0 and value % _GATHER_STEP == 0:
        return 1 << (value - 1).bit_length()
    return value


def _front_end_alone(source: Any, target: Any, options: dict[str, object]) -> str:
    from triton._C.libtriton import ir
    from triton.compiler import make_backend

    backend, context = make_backend(target), ir.context()
    ir.load_dialects(context)
    backend.load_dialects(context)
    parsed = backend.parse_options(options)
    functions, modules = backend.get_codegen_implementation(parsed), backend.get_module_map()
    return str(source.make_ir(target, parsed, functions, modules, context))


def _slice_builtins() -> ModuleType:
    """They check their arguments as triton-ascend's do, and give values of the right type."""
    import triton.language as tl

    def check(whole: Any, offsets: Any, sizes: Any, strides: Any) -> None:
        assert len(whole.shape) == len(offsets) == len(sizes) == len(strides) > 0
        assert all(size >= 1 for size in sizes)
        assert all(stride >= 0 for stride in strides)

    def extract_slice(whole: Any, offsets: Any, sizes: Any, strides: Any, _semantic: Any) -> Any:
        check(whole, offsets, sizes, strides)
        return tl.full(sizes, 0, whole.dtype, _semantic=_semantic)

    def insert_slice(
        whole: Any, part: Any, offsets: Any, sizes: Any, strides: Any, _semantic: Any
    ) -> Any:
        check(whole, offsets, sizes, strides)
        assert part.dtype == whole.dtype
        assert list(part.shape) == list(sizes)
        return whole

    module = ModuleType("extension")
    vars(module).update({f.__name__: tl.core.builtin(f) for f in (extract_slice, insert_slice)})
    return module
