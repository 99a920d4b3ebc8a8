"""Mends the path for CPU tensors where spconv itself runs. CUDA tensors pass through untouched."""

import ctypes
import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, wraps
from typing import Any

import torch
from torch import Tensor

from ..hooks import Adapter


@cache
def _own_openmp() -> ctypes.CDLL:
    return ctypes.CDLL(sys.modules["spconv.core_cc"].__file__)


@contextmanager
def _one_thread() -> Iterator[None]:
    """spconv uses the OpenMP that it ships if its binary loaded before torch, and else torch's."""
    own = _own_openmp()
    with ExitStack() as restore:
        restore.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(1)
        if hasattr(own, "omp_set_num_threads"):  # not every build has OpenMP
            restore.callback(own.omp_set_num_threads, own.omp_get_max_threads())
            own.omp_set_num_threads(1)
        yield


def _without_races(call: Callable[..., Any]) -> Callable[..., Any]:
    """The threads of spconv's CPU loops share one row pointer, and so mix up rows."""

    @wraps(call)
    def serial(features: Tensor, *arguments: Any, **keywords: Any) -> Any:
        if not features.is_cpu:
            return call(features, *arguments, **keywords)
        with _one_thread():
            return call(features, *arguments, **keywords)

    return serial


def _with_bias(convolve: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """In `eval()` spconv leaves the bias to its kernel, and the CPU's refuses one."""
    signature = inspect.signature(convolve)

    @wraps(convolve)
    def biased(features: Tensor, *arguments: Any, **keywords: Any) -> Tensor:
        if not features.is_cpu:
            return convolve(features, *arguments, **keywords)
        given = signature.bind(features, *arguments, **keywords).arguments
        bias = given.pop("bias", None)
        return convolve(**given) if bias is None else convolve(**given).add_(bias)

    return biased


def _stream_if_any(get_stream: Callable[[], int]) -> Callable[[], int]:
    """The backward pass asks for a CUDA stream even for CPU tensors."""
    return lambda: get_stream() if torch.cuda.is_initialized() else 0


ADAPTER = Adapter(
    wrapped={
        "spconv.pytorch.ops": {
            "get_current_stream": _stream_if_any,
            "indice_conv": lambda convolve: _without_races(_with_bias(convolve)),
            "indice_conv_backward": _without_races,
            "indice_maxpool": _without_races,
            "indice_maxpool_backward": _without_races,
        }
    }
)
