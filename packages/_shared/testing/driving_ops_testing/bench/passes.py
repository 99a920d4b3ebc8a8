"""A call's forward and backward passes, to be timed apart, and how far two answers differ."""

from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

from ..calls import differentiable, tensors_in
from .timing import Call

TOLERANCE = 1e-3


class Passes:
    """Runs `forward` once, and its backward pass if it has one for any of `inputs`."""

    def __init__(self, forward: Call, inputs: Any) -> None:
        self.results = forward()
        self.calls = {"forward": forward}
        self.gradients: tuple[Tensor | None, ...] = ()
        outputs, leaves = differentiable(self.results), differentiable(inputs)
        self._upstream = [_weights(output) for output in outputs]
        backward = partial(
            torch.autograd.grad,
            outputs,
            leaves,
            self._upstream,
            retain_graph=True,
            allow_unused=True,
        )
        if outputs and leaves:
            self.gradients = backward()
        if tensors_in(self.gradients):
            self.calls["backward"] = backward

    def bytes(self, arguments: Any) -> dict[str, int]:
        """What each pass must read and write at the least."""
        moved = {"forward": (arguments, self.results), "backward": (self._upstream, self.gradients)}
        return {name: sum(t.nbytes for t in tensors_in(tree)) for name, tree in moved.items()}


def _weights(output: Tensor) -> Tensor:
    """The same for every output of one shape."""
    places = torch.arange(output.numel(), dtype=torch.int32, device=output.device)
    return (places.float() * 0.37).sin().view(output.shape).to(output.dtype)


def differing_share(ours: Any, theirs: Any, tolerance: float = TOLERANCE) -> float:
    """The share of elements that differ, in the worst tensor; 1 if shapes do.

    Elements that are zero in both do not count, or an empty map would pass for a sparse one. Floats
    may be apart by `tolerance` times their size plus the typical size. A gradient that `theirs`
    lacks is left out.
    """
    mine, other = (
        [leaf for leaf in tree_leaves(tree) if leaf is None or isinstance(leaf, Tensor)]
        for tree in (ours, theirs)
    )
    if len(mine) != len(other):
        return 1.0
    return max(_share(a, b, tolerance) for a, b in zip(mine, other, strict=True) if b is not None)


def _share(mine: Tensor | None, other: Tensor, tolerance: float) -> float:
    if mine is None or mine.shape != other.shape:
        return 1.0
    mine, other = mine.detach(), other.detach().to(mine)
    counted = max(int(((mine != 0) | (other != 0)).sum()), 1)
    if not mine.is_floating_point():
        return int((mine != other).sum()) / counted
    typical = float(mine.nan_to_num(0, 0, 0).abs().sum()) / counted
    close = torch.isclose(other, mine, rtol=tolerance, atol=tolerance * typical, equal_nan=True)
    return int((~close).sum()) / counted
