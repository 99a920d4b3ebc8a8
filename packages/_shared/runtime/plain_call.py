"""Recognises a call for which torch's dispatcher would only reach autograd and the CPU kernel.

The two trips through the dispatcher cost as much as the rest of a small call.
"""

import os
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.compiler import is_compiling

_C: Any = torch._C
_keys_of, _thread_keys = _C._dispatch_keys, _C._dispatch_tls_local_include_set
_in_function_mode, _profiling = _C._is_torch_function_mode_enabled, _C._autograd._profiler_enabled

# For code that replaces or observes the registered kernels, as the interpreter tests do.
_ALWAYS_DISPATCH = os.environ.get("DRIVING_OPS_ALWAYS_DISPATCH") == "1"


def _keys(*names: str) -> int:
    keys = _C.DispatchKeySet(_C.DispatchKey.Undefined)
    for name in names:
        keys = keys.add(getattr(_C.DispatchKey, name))
    return int(keys.raw_repr())


# Each with and without inference mode. Subclasses, lazy negation, function transforms, dispatch
# modes and tracers all show as further keys.
_TENSOR_KEYS = {
    _keys("CPU", "AutocastCPU"),
    _keys("CPU", "AutocastCPU", "AutogradCPU", "ADInplaceOrView"),
}
_THREAD_KEYS = {_keys("BackendSelect"), _keys("BackendSelect", "ADInplaceOrView")}


def is_plain_cpu_call(arguments: tuple[Any, ...], tensor_positions: Sequence[int]) -> bool:
    if is_compiling() or _ALWAYS_DISPATCH:
        return False
    for position in tensor_positions:
        tensor = arguments[position]
        if tensor is not None and (
            type(tensor) is not Tensor or _keys_of(tensor).raw_repr() not in _TENSOR_KEYS
        ):
            return False
    return (
        _thread_keys().raw_repr() in _THREAD_KEYS
        and forward_ad._current_level < 0
        and not _in_function_mode()
        and not _profiling()
    )
