"""Checks every address that an interpreted kernel would touch on hardware.

Ascend's compiler keeps a mask only for a regular access: address and mask both built from
`arange` and scalars. Any other load reads all its lanes, and a store to regular addresses under
any other mask rewrites its masked lanes with what it read there.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from triton.runtime.interpreter import TensorHandle, interpreter_builder

_KEEP_REGULAR = (
    *("make_range", "splat", "broadcast", "expand_dims", "int_cast", "addptr"),
    *("add", "sub", "mul", "and", "icmpSLT", "icmpSLE", "icmpSGE"),
)

SPANS: list[range] = []  # the addresses of the tensors of the launch in progress


def install(kind: str) -> None:
    builder, on_npu = interpreter_builder, kind == "npu"
    load, store = builder.create_masked_load, builder.create_masked_store
    atomic = builder.create_atomic_rmw

    def checked_load(pointers: Any, mask: Any, *rest: Any) -> Any:
        is_scalar = pointers.data.size == 1
        if on_npu and (is_scalar or not (_is_regular(pointers) and _is_regular(mask))):
            _check_bounds(pointers.data, "load (an NPU drops this mask: clamp the address)")
        else:
            _check_bounds(pointers.data[mask.data], "load")
        return load(pointers, mask, *rest)

    def checked_store(pointers: Any, values: Any, mask: Any, *rest: Any) -> Any:
        if on_npu and _is_regular(pointers) and not _is_regular(mask):
            assert mask.data.all(), "an NPU rewrites the lanes that this store's mask leaves out"
        _check_bounds(pointers.data[mask.data], "store")
        return store(pointers, values, mask, *rest)

    def checked_atomic(operation: Any, pointers: Any, values: Any, mask: Any, *rest: Any) -> Any:
        _check_bounds(pointers.data[mask.data], "atomic")
        assert not values.dtype.is_floating(), "a float atomic depends on the order of programs"
        return atomic(operation, pointers, values, mask, *rest)

    builder.create_masked_load, builder.create_masked_store = checked_load, checked_store
    builder.create_atomic_rmw = checked_atomic
    for name in _KEEP_REGULAR if on_npu else ():
        setattr(builder, f"create_{name}", _keeping_regular(getattr(builder, f"create_{name}")))


def _check_bounds(addresses: np.ndarray[Any, Any], access: str) -> None:
    if addresses.size == 0:
        return
    if addresses.size == 1:
        low = high = addresses.item()
    else:
        low, high = int(addresses.min()), int(addresses.max())
    assert any(low in span and high in span for span in SPANS), f"out-of-bounds {access}"


def _is_regular(value: Any) -> bool:
    return not isinstance(value, TensorHandle) or value.data.size == 1 or "regular" in value.attr


def _keeping_regular(create: Callable[..., Any]) -> Callable[..., Any]:
    def create_and_mark(*operands: Any) -> Any:
        result = create(*operands)
        if result.data.size > 1 and all(map(_is_regular, operands)):
            result.attr["regular"] = True
        return result

    return create_and_mark
