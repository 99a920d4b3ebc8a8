"""The dtype that this package's own arithmetic is done in."""

import torch
from torch import Tensor


def at_least_float32(values: Tensor) -> Tensor:
    """float64 stays so, since map coordinates need it."""
    return values if values.dtype == torch.float64 else values.float()


def is_under_autocast(values: Tensor) -> bool:
    return not values.is_meta and torch.is_autocast_enabled(values.device.type)


def float32_under_autocast(values: Tensor) -> Tensor:
    """For a library's call that autocast runs in full precision."""
    return at_least_float32(values) if is_under_autocast(values) else values
