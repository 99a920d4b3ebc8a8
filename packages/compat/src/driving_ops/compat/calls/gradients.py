"""Backward entry points, which the libraries' own autograd Functions call."""

from collections.abc import Callable

import torch
from torch import Tensor


def gradients(op: Callable[..., Tensor], grad: Tensor, *inputs: Tensor) -> tuple[Tensor, ...]:
    """What `op(*inputs)` sends back for `grad`. The packages expose backward only to autograd."""
    with torch.enable_grad():
        leaves = [tensor.detach().requires_grad_() for tensor in inputs]
        return torch.autograd.grad(op(*leaves), leaves, grad)
