"""Watches the torch calls of an accelerator implementation."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes

from .state import STATE, active_chip

_ALLOCATIONS = {"empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided"}
_NUMBER_READS = {"item", "__int__", "__index__", "tolist"}
_SYNCHRONISING = _NUMBER_READS | {
    *("__bool__", "__float__", "numpy", "cpu", "equal", "tensor", "new_tensor"),
    *("nonzero", "argwhere", "masked_select", "unique", "unique_consecutive", "bincount"),
}
_SORTS = {"sort", "argsort", "msort", "topk"}
_INDEXING = {"index_select", "gather", "index_add", "index_add_"}
# torch_npu's list of supported calls lacks these, or says that they may run on the host.
_NOT_ON_NPU = {
    *("scatter_reduce", "scatter_reduce_", "index_reduce", "index_reduce_", "trunc"),
    *("bitwise_right_shift", "__rshift__"),
}


@contextmanager
def on_device() -> Iterator[None]:
    """Where an accelerator implementation runs."""
    with _DeviceCalls(), nullcontext() if STATE.issued is None else _Counting():  # type: ignore[no-untyped-call]
        yield


class _Counting(TorchDispatchMode):
    def __torch_dispatch__(
        self,
        func: Any,
        types: object,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        if STATE.issued is not None and not _is_free(func, args, result):
            STATE.issued.append(func.name())
        return result


def _is_free(func: Any, args: tuple[Any, ...], result: Any) -> bool:
    """torch marks `to` and `reshape` as views even when they copy, so the memory decides."""
    if func.is_view or "_unsafe_view" in func.name():
        view = result if isinstance(result, Tensor) else result[0]
        return view.untyped_storage() is args[0].untyped_storage()
    return "empty" in func.name()


class _DeviceCalls(TorchFunctionMode):
    """Poisons fresh memory, logs synchronisations and refuses what an NPU does badly."""

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        if name in _SORTS:
            assert kwargs.get("stable"), f"a device orders ties at random in this `{name}`"
        if active_chip().kind == "npu":
            assert name not in _NOT_ON_NPU, f"torch_npu does not run `{name}` on the device"
            if name in ("sort", "argsort"):
                assert args[0].is_floating_point(), "an NPU sorts integers slowly: use sort_keys"
        if STATE.log is not None and _synchronises(name, args, kwargs):
            STATE.log.synchronisations.append(name)
        if STATE.answers is not None and name in _NUMBER_READS:
            answer = next(STATE.answers)
            if name == "tolist" and isinstance(answer, int):
                return torch.full_like(args[0], answer).tolist()
            return answer
        try:
            result = func(*args, **kwargs)
        except (IndexError, RuntimeError) as error:
            # Left as it is, this would pass for one of the op's own errors.
            if name in _INDEXING:
                raise AssertionError(f"a device aborts the process here: {error}") from error
            raise
        if active_chip().kind == "npu":
            assert not _runs_on_ai_cpu(name, result), f"this `{name}` runs on the NPU's slow AI CPU"
        if STATE.log is not None and name in _NUMBER_READS:
            STATE.log.read_back.append(result)
        if name in _ALLOCATIONS:
            with _disable_current_modes():
                _poison(result)
        return result


def _runs_on_ai_cpu(name: str, result: Any) -> bool:
    if name in ("cumsum", "cumsum_"):
        return bool(result.dtype == torch.int64)
    return name in ("searchsorted", "bucketize")


def _synchronises(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    if name in ("__getitem__", "__setitem__"):
        indices = args[1] if isinstance(args[1], tuple) else (args[1],)
        return any(isinstance(index, Tensor) and index.dtype == torch.bool for index in indices)
    if name == "repeat_interleave":
        return isinstance(args[-1], Tensor) and "output_size" not in kwargs
    return name in _SYNCHRONISING


def _poison(fresh: Tensor) -> None:
    if STATE.dry_run:
        # No kernel will write it, yet torch calls may still index with it.
        if not fresh.is_floating_point():
            fresh.zero_()
    elif fresh.is_floating_point():
        fresh.fill_(math.nan)
    else:
        fresh.fill_(fresh.dtype == torch.bool or torch.iinfo(fresh.dtype).max - 7)
