"""The op behind `bev_pool_v2` and, without intervals, `bev_pool_v3`; and its gradient."""

from typing import Any

import torch
from torch import Tensor

from .._runtime import checks
from .._runtime.operator import Operator
from ..arguments import check_extent, check_lifted, check_map_gradient, empty_gradients
from . import accelerator, cpu, onnx

_OPERANDS = (
    "Tensor depth, Tensor feat, Tensor ranks_depth, Tensor ranks_feat, Tensor ranks_bev, "
    "Tensor? interval_starts, Tensor? interval_lengths"
)
_RANKS = ("ranks_depth", "ranks_feat", "ranks_bev")
_INTERVALS = ("interval_starts", "interval_lengths")


def _check_vectors(label: tuple[str], names: tuple[str, ...], *vectors: Tensor) -> None:
    """Index vectors of one length."""
    length = vectors[0].numel()
    for at, vector in enumerate(vectors):
        if vector.ndim != 1 or (vector.numel() != length) is True:
            checks.shapes((names[0], vectors[0], label), (names[at], vector, label))
        checks.indices(names[at], vector)
    checks.countable("the length of " + names[-1], length)


def _check_operands(
    depth: Tensor,
    feat: Tensor,
    ranks_depth: Tensor,
    ranks_feat: Tensor,
    ranks_bev: Tensor,
    starts: Tensor | None,
    lengths: Tensor | None,
) -> None:
    # Checked apart: the ranks alone say which values go together, so their sizes need not agree.
    checks.dimensions("depth", depth, ("B", "N", "depths", "h", "w"))
    checks.dimensions("feat", feat, ("B", "N", "h", "w", "C"))
    check_lifted(depth, feat)
    _check_vectors(("P",), _RANKS, ranks_depth, ranks_feat, ranks_bev)
    if starts is not None and lengths is not None:
        _check_vectors(("K",), _INTERVALS, starts, lengths)
    elif starts is not lengths:
        raise ValueError("interval_starts and interval_lengths must come together, got one None")


def _check(depth: Tensor, feat: Tensor, *rest: Any) -> None:
    *indices, shape = rest
    _check_operands(depth, feat, *indices)
    if len(shape) != 5 or checks.certainly(shape[4] != feat.shape[4]):
        raise ValueError(
            f"bev_feat_shape must be (B, D, H, W, C) with C = {feat.shape[4]} as in feat, "
            f"got {shape}"
        )
    check_extent("B, D, H, W in bev_feat_shape", shape[:4])


def _fake(depth: Tensor, feat: Tensor, *rest: Any) -> Tensor:
    B, D, H, W, _ = rest[-1]
    return feat.new_empty(B, feat.shape[4], D, H, W)


class _PoolRanks(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> Tensor:
        ctx.save_for_backward(*arguments[:-1])
        return pool_ranks.without_autograd(*arguments)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        return *pool_ranks_backward(grad, *ctx.saved_tensors), *[None] * 6


def _check_backward(grad: Tensor, depth: Tensor, feat: Tensor, *indices: Any) -> None:
    _check_operands(depth, feat, *indices)
    check_map_gradient(grad, feat)


pool_ranks: Operator[Tensor] = Operator(
    f"bev_pool_ranks({_OPERANDS}, SymInt[] bev_feat_shape) -> Tensor",
    check=_check,
    fake=_fake,
    cpu=cpu.pool_ranks,
    accelerator=accelerator.pool_ranks,
    function=_PoolRanks,
    onnx=onnx.pool_ranks,
)
pool_ranks_backward = Operator(
    f"bev_pool_ranks_backward(Tensor grad, {_OPERANDS}) -> (Tensor, Tensor)",
    check=_check_backward,
    fake=empty_gradients,
    cpu=cpu.pool_ranks_backward,
    accelerator=accelerator.pool_ranks_backward,
)
