"""The op behind `bev_pool_v2` and, without intervals, `bev_pool_v3`; and its gradient."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from .._runtime import checks, native
from .._runtime.onnx_forms import add_rows, scatter_rows, widened
from .._runtime.operator import Call, Operator, OpFunction
from ..arguments import WeightedPoolBackward, check_extent, check_lifted

_OPERANDS = (
    "Tensor depth, Tensor feat, Tensor ranks_depth, Tensor ranks_feat, Tensor ranks_bev, "
    "Tensor? interval_starts, Tensor? interval_lengths"
)


@dataclass
class PoolRanks(Call[Tensor]):
    schema = f"bev_pool_ranks({_OPERANDS}, SymInt[] bev_feat_shape) -> Tensor"
    depth: Tensor
    feat: Tensor
    ranks_depth: Tensor
    ranks_feat: Tensor
    ranks_bev: Tensor
    interval_starts: Tensor | None
    interval_lengths: Tensor | None
    bev_feat_shape: list[int]

    def check(self) -> None:
        _check_operands(self)
        shape, channels = self.bev_feat_shape, self.feat.shape[4]
        if len(shape) != 5 or checks.known_true(shape[4] != channels):
            raise ValueError(
                f"bev_feat_shape must be (B, D, H, W, C) with C = {channels} as in feat, "
                f"got {shape}"
            )
        check_extent("B, D, H, W in bev_feat_shape", shape[:4])

    def allocate(self) -> Tensor:
        B, D, H, W, _ = self.bev_feat_shape
        return checks.new_result(self.feat, (B, self.feat.shape[4], D, H, W), "bev_feat_shape")

    def cpu(self) -> Tensor:
        bev, depth, feat = self.allocate(), self.depth.contiguous(), self.feat.contiguous()
        native.call("pool_ranks", depth, feat, *_native_indices(self), bev)
        return bev

    def onnx(self) -> Tensor:
        B, D, H, W, C = self.bev_feat_shape
        points, pixels = self.ranks_depth.long(), self.ranks_feat.long()
        cells, starts, lengths = self.ranks_bev.long(), self.interval_starts, self.interval_lengths
        if starts is not None and lengths is not None:
            own_start, members = _members(starts.long(), lengths.long().clamp(min=0))
            points, pixels = points.index_select(0, members), pixels.index_select(0, members)
            cells = cells.index_select(0, own_start)
        kept = (cells >= 0) & (cells < B * D * H * W)
        # The ranks of a dropped point may be anything.
        weights = widened(self.depth).reshape(-1).index_select(0, torch.where(kept, points, 0))
        rows = widened(self.feat).reshape(-1, C).index_select(0, torch.where(kept, pixels, 0))
        return scatter_rows(weights[:, None] * rows, cells, kept, (B, D, H, W)).to(self.feat.dtype)


@dataclass
class PoolRanksBackward(WeightedPoolBackward):
    schema = f"bev_pool_ranks_backward(Tensor grad, {_OPERANDS}) -> (Tensor, Tensor)"
    ranks_depth: Tensor
    ranks_feat: Tensor
    ranks_bev: Tensor
    interval_starts: Tensor | None
    interval_lengths: Tensor | None

    def check(self) -> None:
        _check_operands(self)
        super().check()

    def cpu(self) -> tuple[Tensor, Tensor]:
        if self.is_empty():
            return self.zeros()
        gradients = self.allocate()
        inputs = self.grad.contiguous(), self.depth.contiguous(), self.feat.contiguous()
        native.call("pool_ranks_backward", *inputs, *gradients, *_native_indices(self))
        return gradients


class PoolRanksFunction(OpFunction):
    @staticmethod
    def save(ctx: Any, call: PoolRanks, results: Tensor) -> tuple[Tensor | None, ...]:
        ranks = call.ranks_depth, call.ranks_feat, call.ranks_bev
        return call.depth, call.feat, *ranks, call.interval_starts, call.interval_lengths

    @staticmethod
    def gradients(ctx: Any, grad: Tensor) -> dict[str, Tensor]:
        grad_depth, grad_feat = pool_ranks_backward(grad, *ctx.saved_tensors)
        return {"depth": grad_depth, "feat": grad_feat}


pool_ranks = Operator(PoolRanks, PoolRanksFunction)
pool_ranks_backward = Operator(PoolRanksBackward)


def _check_operands(call: PoolRanks | PoolRanksBackward) -> None:
    # The ranks say which depth goes with which pixel, so these two shapes need not agree.
    checks.shapes(("depth", call.depth, ("B", "N", "depths", "h", "w")))
    checks.shapes(("feat", call.feat, ("B", "N", "h", "w", "C")))
    check_lifted(call.depth, call.feat)
    _check_vectors(
        "P", ranks_depth=call.ranks_depth, ranks_feat=call.ranks_feat, ranks_bev=call.ranks_bev
    )
    starts, lengths = call.interval_starts, call.interval_lengths
    if starts is not None and lengths is not None:
        _check_vectors("K", interval_starts=starts, interval_lengths=lengths)
    elif starts is not lengths:
        raise ValueError("interval_starts and interval_lengths must come together, got one None")


def _check_vectors(length_label: str, **vectors: Tensor) -> None:
    """Checks that `vectors` are index vectors of one length."""
    checks.shapes(*[(name, vector, (length_label,)) for name, vector in vectors.items()])
    for name, vector in vectors.items():
        checks.index_dtype(name, vector)
    checks.fits_int32("the length of " + name, vector.numel())


def _native_indices(call: PoolRanks | PoolRanksBackward) -> list[Tensor | None]:
    """The index vectors, contiguous. The C++ needs `ranks_depth` and `ranks_feat` in one dtype."""
    ranks_depth, ranks_feat = call.ranks_depth, call.ranks_feat
    if ranks_depth.dtype != ranks_feat.dtype:
        ranks_depth, ranks_feat = ranks_depth.long(), ranks_feat.long()
    vectors = ranks_depth, ranks_feat, call.ranks_bev, call.interval_starts, call.interval_lengths
    return [None if vector is None else vector.contiguous() for vector in vectors]


def _members(starts: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
    """Lists the ranks of all intervals, one interval after another.

    Returns the start of each listed rank's interval, and the rank.
    """
    ends = lengths.cumsum(0)
    total = lengths.sum()
    positions = torch.arange(total + 1, device=starts.device)  # type: ignore[call-overload]
    closed = add_rows(torch.zeros_like(positions), ends, torch.ones_like(ends))
    interval = closed.cumsum(0)[:-1]
    shift = (starts - (ends - lengths)).index_select(0, interval)
    return starts.index_select(0, interval), positions[:-1] + shift
