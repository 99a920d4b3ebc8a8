"""The dtype that this package's own arithmetic is done in."""

import torch
from torch import Tensor


def at_least_float32(values: Tensor) -> Tensor:
    """float64 stays so, since map coordinates need it."""
    return values if values.dtype == torch.float64 else values.float()
