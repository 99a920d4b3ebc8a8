"""Checks the address of every lane that an interpreted kernel's masks leave on."""

from typing import Any

import numpy as np
from triton.runtime.interpreter import interpreter_builder

SPANS: list[range] = []  # the addresses of the tensors of the launch in progress


def install() -> None:
    builder = interpreter_builder
    load, store = builder.create_masked_load, builder.create_masked_store
    atomic = builder.create_atomic_rmw

    def checked_load(pointers: Any, mask: Any, *rest: Any) -> Any:
        _check_bounds(pointers.data[mask.data], "load")
        return load(pointers, mask, *rest)

    def checked_store(pointers: Any, values: Any, mask: Any, *rest: Any) -> Any:
        _check_bounds(pointers.data[mask.data], "store")
        return store(pointers, values, mask, *rest)

    def checked_atomic(operation: Any, pointers: Any, values: Any, mask: Any, *rest: Any) -> Any:
        _check_bounds(pointers.data[mask.data], "atomic")
        assert not values.dtype.is_floating(), "a float atomic depends on the order of programs"
        return atomic(operation, pointers, values, mask, *rest)

    builder.create_masked_load, builder.create_masked_store = checked_load, checked_store
    builder.create_atomic_rmw = checked_atomic


def _check_bounds(addresses: np.ndarray[Any, Any], access: str) -> None:
    if addresses.size == 0:
        return
    if addresses.size == 1:
        low = high = addresses.item()
    else:
        low, high = int(addresses.min()), int(addresses.max())
    assert any(low in span and high in span for span in SPANS), f"out-of-bounds {access}"
