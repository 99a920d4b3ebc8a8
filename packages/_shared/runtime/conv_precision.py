"""The precision that torch's own convolutions would compute in."""

from typing import Any

import torch
from torch import Tensor


def as_autocast_wants(tensor: Tensor) -> Tensor:
    device = tensor.device.type
    # Autocast leaves float64 alone, and knows nothing of meta tensors.
    is_eligible = tensor.is_floating_point() and tensor.dtype != torch.float64 and device != "meta"
    if is_eligible and torch.is_autocast_enabled(device):
        return tensor.to(torch.get_autocast_dtype(device))
    return tensor


def convolutions_allow_tf32() -> bool:
    return _allows_tf32(getattr(torch.backends.cudnn, "conv", torch.backends.cudnn))


def products_allow_tf32() -> bool:
    return _allows_tf32(torch.backends.cuda.matmul)


def _allows_tf32(switches: Any) -> bool:
    # From torch 2.9 on, setting `allow_tf32` sets `fp32_precision` too, while reading it can raise.
    if hasattr(switches, "fp32_precision"):
        return bool(switches.fp32_precision == "tf32")
    return bool(switches.allow_tf32)
