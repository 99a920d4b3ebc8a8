"""`bev_pool_v2` and `bev_pool_v3` in torch calls that export as standard ONNX operators."""

import torch
from torch import Tensor

from .._runtime.onnx_forms import scatter_rows, widened


def pool_ranks(
    depth: Tensor,
    feat: Tensor,
    ranks_depth: Tensor,
    ranks_feat: Tensor,
    ranks_bev: Tensor,
    starts: Tensor | None,
    lengths: Tensor | None,
    shape: list[int],
) -> Tensor:
    B, D, H, W, C = shape
    points, pixels, cells = ranks_depth.long(), ranks_feat.long(), ranks_bev.long()
    if starts is not None and lengths is not None:
        own_start, members = _members(starts.long(), lengths.long().clamp(min=0))
        points, pixels = points.index_select(0, members), pixels.index_select(0, members)
        cells = cells.index_select(0, own_start)
    kept = (cells >= 0) & (cells < B * D * H * W)
    # The ranks of a dropped point may be anything.
    weights = widened(depth).reshape(-1).index_select(0, torch.where(kept, points, 0))
    rows = widened(feat).reshape(-1, C).index_select(0, torch.where(kept, pixels, 0))
    return scatter_rows(weights[:, None] * rows, cells, kept, (B, D, H, W)).to(feat.dtype)


def _members(starts: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
    """For every member of every interval in turn, the interval's start and the member's rank."""
    ends = lengths.cumsum(0)
    total = lengths.sum()
    positions = torch.arange(total + 1, device=starts.device)  # type: ignore[call-overload]
    closed = torch.zeros_like(positions).scatter_add(0, ends, torch.ones_like(ends))
    interval = closed.cumsum(0)[:-1]
    shift = (starts - (ends - lengths)).index_select(0, interval)
    return starts.index_select(0, interval), positions[:-1] + shift
