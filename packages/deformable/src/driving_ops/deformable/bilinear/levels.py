"""`spatial_shapes` and `level_start_index`, which users also hold as lists and NumPy arrays."""

from typing import Any

import torch
from torch import Tensor

from .._runtime import checks


def level_tensor(name: str, given: Any, device: torch.device) -> Tensor:
    if torch.compiler.is_compiling() and not isinstance(given, (Tensor, list, tuple)):
        # The compiler holds a NumPy array as a tensor, and torch 2.6 cannot make a list of that.
        given = torch.as_tensor(given, device=device)
    if not isinstance(given, Tensor):
        items = given.tolist() if hasattr(given, "tolist") else given
        if isinstance(items, (list, tuple)):
            try:
                given = _stacked(items, device)
            except (TypeError, ValueError, RuntimeError) as error:
                raise ValueError(
                    f"{name} must be a regular array of 64-bit integers, got {items}"
                ) from error
    checks.tensors(**{name: given})
    return given  # type: ignore[no-any-return]


def _stacked(items: Any, device: torch.device) -> Tensor:
    """`torch.jit.trace` gives sizes as tensors, which `torch.tensor` would freeze."""
    if isinstance(items, Tensor):
        return items.to(device)
    if _holds_a_tensor(items):
        return torch.stack([_stacked(item, device) for item in items])
    return torch.tensor(items, device="cpu").to(device)


def _holds_a_tensor(items: Any) -> bool:
    if isinstance(items, (list, tuple)):
        return any(_holds_a_tensor(item) for item in items)
    return isinstance(items, Tensor)
