"""A pytest plugin that repeats each kernel call in other builds and requires the same bits.

Each `--mirror` is a command that starts common_csrc/tests/mirror.cpp on one build's library.
"""

import shlex
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack
from importlib import import_module
from struct import Struct
from threading import Lock
from typing import Any

import pytest
import torch
from torch import Tensor

from .installed import installed_modules

_INTEGER = Struct("q")
# Larger calls repeat the same code paths, and would take an emulator minutes.
_MAX_BYTES = 64 << 20


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--mirror", action="append", required=True)


def _span(tensor: Tensor) -> Tensor:
    """The memory from the tensor's first element to its last."""
    steps = zip(tensor.shape, tensor.stride(), strict=True)
    length = 1 + sum((size - 1) * stride for size, stride in steps) if tensor.numel() else 0
    return tensor.detach().as_strided((length,), (1,))


def _as_bytes(span: Tensor) -> bytes:
    return span.view(torch.uint8).numpy().tobytes()


class _Mirror:
    def __init__(self, process: Any, native: Any) -> None:
        self._process, self._pack, self._call = process, native.pack, native.call
        self._lock = Lock()
        self.calls = 0

    def __call__(self, kernel: str, *arguments: Any) -> Any:
        with torch._C._DisableTorchDispatch():
            spans = [_span(value) for value in arguments if isinstance(value, Tensor)]
            if sum(span.nbytes for span in spans) > _MAX_BYTES:
                return self._call(kernel, *arguments)
            request = [kernel.encode(), self._pack(arguments), *map(_as_bytes, spans)]
            result = self._call(kernel, *arguments)
            with self._lock:
                self.calls += 1
                for block in request:
                    self._process.stdin.write(_INTEGER.pack(len(block)) + block)
                self._process.stdin.flush()
                (mirrored,) = _INTEGER.unpack(self._process.stdout.read(_INTEGER.size))
                blocks = [self._process.stdout.read(span.nbytes) for span in spans]
            assert mirrored == result, f"{kernel} returned {mirrored} there and {result} here"
            for span, block in zip(spans, blocks, strict=True):
                if block != _as_bytes(span):  # processors may differ in which NaN they make
                    there = torch.frombuffer(bytearray(block), dtype=span.dtype)
                    torch.testing.assert_close(there, span, rtol=0, atol=0, equal_nan=True)
            return result


@pytest.fixture(autouse=True, scope="session")
def _mirrored(pytestconfig: pytest.Config) -> Iterator[None]:
    (module,) = installed_modules()
    native: Any = import_module(f"{module}._runtime.native")
    mirrors = []
    with ExitStack() as stack:
        for command in map(shlex.split, pytestconfig.getoption("mirror")):
            process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            mirrors.append(_Mirror(stack.enter_context(process), native))
            native.call = mirrors[-1]
        yield
    assert all(mirror.calls for mirror in mirrors), "no kernel was called"
