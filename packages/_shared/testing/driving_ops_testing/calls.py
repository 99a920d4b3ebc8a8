"""Running a sample, and seeing which raw ops it reaches."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only


def tensors_in(tree: Any) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, Tensor)]


def differentiable(tree: Any) -> list[Tensor]:
    return [tensor for tensor in tensors_in(tree) if tensor.requires_grad]


def remade(tree: Any, change: Callable[[Tensor], Tensor]) -> Any:
    """`tree` with each tensor changed, as a new leaf that needs a gradient if it did before."""

    def leaf(tensor: Tensor) -> Tensor:
        changed = change(tensor).detach()
        return changed.requires_grad_(tensor.requires_grad and changed.is_floating_point())

    return tree_map_only(Tensor, leaf, tree)


def with_features_as(inputs: Any, dtype: torch.dtype) -> Any:
    return remade(inputs, lambda tensor: tensor.to(dtype) if tensor.requires_grad else tensor)


def detached(tree: Any) -> Any:
    return tree_map_only(Tensor, Tensor.detach, tree)


def strided(tensor: Tensor) -> Tensor:
    """The same values, with the dimensions' order in memory reversed and gaps between elements."""
    storage = tensor.new_zeros(*reversed(tensor.shape), 2)
    return storage[..., 1].permute(tuple(reversed(range(tensor.ndim)))).copy_(tensor.detach())


def gradients(
    results: Any,
    inputs: Any,
    layout: Callable[[Tensor], Tensor] = Tensor.contiguous,
) -> tuple[Tensor, ...]:
    """The gradients of a fixed weighting of `results`, with weights exact in every dtype."""
    leaves, outputs = differentiable(inputs), differentiable(results)
    if not leaves:
        return ()
    weights = [
        layout(((torch.arange(out.numel()) * 7 % 11 - 5) / 4).view(out.shape).to(out))
        for out in outputs
    ]
    return torch.autograd.grad(outputs, leaves, weights, materialize_grads=True)


def step(call: Callable[..., Any], inputs: Any) -> tuple[Any, tuple[Tensor, ...]]:
    """Results and gradients. Calls that draw random numbers draw the same ones each time."""
    torch.manual_seed(1)
    results = call(*inputs)
    return results, gradients(results, inputs)


class RawCall(NamedTuple):
    op: Any
    arguments: tuple[Any, ...]


def raw_calls(call: Callable[..., Any], inputs: Any) -> list[RawCall]:
    """The `torch.ops.driving_ops` calls of a training step."""
    calls: list[RawCall] = []

    def record(op: Any, arguments: Any) -> None:
        if op.namespace == "driving_ops":
            calls.append(RawCall(op, remade(arguments, Tensor.clone)))

    with Watch(record):
        results = call(*inputs)
    with Watch(lambda op, arguments: record(op, detached(arguments))):
        gradients(results, inputs)
    return calls


class Watch(TorchDispatchMode):
    """Shows `observer` every op that runs, with its positional arguments."""

    def __init__(self, observer: Callable[[Any, Any], object]) -> None:
        TorchDispatchMode.__init__(self)
        self._observer = observer

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self._observer(func, args)
        return func(*args, **(kwargs or {}))
