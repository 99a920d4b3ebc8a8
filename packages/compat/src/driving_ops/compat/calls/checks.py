"""Checks for the calls that index tensors themselves, where no op package does it for them."""

import torch
from torch import Tensor


def require_tensors(**named: object) -> None:
    """They must also share the first one's device."""
    device = None
    for name, value in named.items():
        if not isinstance(value, Tensor):
            raise TypeError(f"{name} must be a tensor, got {type(value).__name__}")
        device = device or value.device
        if value.device != device:
            raise ValueError(f"{name} must be on {device}, as the others are, got {value.device}")


def require_index_dtype(name: str, indices: Tensor) -> None:
    if indices.dtype not in (torch.int32, torch.int64):
        raise TypeError(f"{name} must be int32 or int64, got {indices.dtype}")


def require_indices(name: str, indices: Tensor, bound: int | None = None) -> int:
    """Gives `bound`, or without one the least that would do. This waits for the device."""
    require_index_dtype(name, indices)
    if not indices.numel():
        return bound or 0
    low, high = map(int, torch.stack([indices.min(), indices.max()]).tolist())
    if low < 0:
        raise IndexError(f"{name} must not be negative, got {low}")
    if bound is not None and high >= bound:
        raise IndexError(f"{name} must be below {bound}, got {high}")
    return high + 1 if bound is None else bound
