"""DrivingSDK's scatters and graph ops. An index lies on the first axes of what it scatters."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ..calls import scatter
from ..calls.assign_scores import assign_score_withk
from ..calls.checks import require_indices, require_tensors
from ..calls.groups import of_own_group
from ..calls.precision import at_least_float32, float32_under_autocast
from ..calls.radius import radius


def _to_suit(out: Tensor | None, values: Tensor) -> Tensor:
    """`out` may be float32 beside half values."""
    return values.float() if isinstance(out, Tensor) and out.dtype == torch.float32 else values


def scatter_max(
    updates: Tensor, indices: Tensor, out: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Unlike in torch_scatter, a row that only equals `out` wins, and -inf in `out` becomes 0."""
    require_tensors(updates=updates, indices=indices)
    if out is None:
        # PointTransformerV3 wraps DrivingSDK's Function so that autocast runs it in float32.
        values, rows = scatter.scatter_max(float32_under_autocast(updates), indices, 0)
        return values, rows.int()
    updates = _to_suit(out, updates)
    size = scatter.result_size(updates, 0, out, None)
    values, rows = scatter.scatter_max(updates, indices, 0, None, size)
    wins = (rows < len(updates)) & (values >= out)
    out.copy_(torch.where(wins, values, out.masked_fill(out == -math.inf, 0)))
    return out, rows.where(wins, len(updates)).int()


def _axis(src: Tensor, index: Tensor, dim: int) -> int:
    """A negative `dim` counts from the end of the index's axes."""
    require_tensors(src=src, index=index)
    if not -index.ndim <= dim < index.ndim:
        raise IndexError(f"dim must be an axis of index {list(index.shape)}, got {dim}")
    return dim % index.ndim


def scatter_add(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim: int = 0, dim_size: int | None = None
) -> Tensor:
    dim = _axis(src, index, dim)
    return scatter.scatter_sum(_to_suit(out, src), index, dim, out, dim_size).to(src.dtype)


def scatter_mean(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim: int = 0, dim_size: int | None = None
) -> Tensor:
    return scatter.scatter_mean(src, index, _axis(src, index, dim), out, dim_size)


class _GroupSoftmax(torch.autograd.Function):
    """Autograd's own backward would add up each group's gradients with float atomics."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, groups: Tensor) -> Tensor:
        powers = (rows - of_own_group(rows, groups, "max")).exp()
        shares = powers / of_own_group(powers, groups, "sum")
        ctx.save_for_backward(shares, groups)
        return shares

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        shares, groups = ctx.saved_tensors
        return shares * (grad - of_own_group(shares * grad, groups, "sum")), None


def graph_softmax(src: Tensor, index: Tensor) -> Tensor:
    """For each column of `src` [E, C], the softmax among the edges that share their `index` [E]."""
    require_tensors(src=src, index=index)
    if src.ndim != 2 or index.shape != src.shape[:1]:
        shapes = f"{list(src.shape)} and {list(index.shape)}"
        raise ValueError(f"src must be [E, C] and index [E], got {shapes}")
    if not src.is_floating_point():
        raise TypeError(f"src must have a float dtype, got {src.dtype}")
    groups = index.long()  # DrivingSDK converts any dtype
    require_indices("index", groups, 2**31)
    rows = at_least_float32(src)
    shares: Tensor = _GroupSoftmax.apply(rows, groups)  # type: ignore[no-untyped-call]
    return shares.to(src.dtype).contiguous()


NAMES = {
    "scatter_max": scatter_max,
    "scatter_mean": scatter_mean,
    "scatter_add": scatter_add,
    "graph_softmax": graph_softmax,
    "radius": radius,
    "assign_score_withk": assign_score_withk,
}
