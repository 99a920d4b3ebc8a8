"""Moves float64 geometry near zero, so that float32 kernels can resolve it.

In map coordinates, such as a northing of 5,400,000 m, float32 values are half a metre apart. Each
cloud therefore gets an origin of its own, which is subtracted in float64.
"""

import torch
from torch import Tensor

# Origins are multiples of this, so a cloud in its sensor's frame has origin 0 and is not changed.
ORIGIN_STEP = 1024.0
_VOTERS = 15


def recentred(cloud: Tensor, *others: Tensor) -> list[Tensor]:
    """`cloud` `[B, N, 3]` and `others` `[B, M, 3]` in float32, about the origins of `cloud`."""
    clouds = (cloud, *others)
    if not any(points.dtype == torch.float64 for points in clouds):
        return [points.float() for points in clouds]
    origins = batch_origins(cloud)
    return [(points - origins).float() for points in clouds]


def batch_origins(cloud: Tensor) -> Tensor:
    """The float64 origins `[B, 1, 3]` of `cloud` `[B, N, 3]`."""
    batches, length, _ = cloud.shape
    counts = cloud.new_full((batches,), length, dtype=torch.int32)
    return stacked_origins(cloud.flatten(0, 1), counts)[:, None]


def stacked_origins(points: Tensor, counts: Tensor) -> Tensor:
    """The float64 origins `[B, 3]` of clouds of `counts` `[B]` rows, stacked in `points` `[N, 3]`.

    An origin is the rounded median of a few points spread over its cloud, which outliers do not
    move. A row that repeats the one before it has no vote, so padding of any length counts once.
    """
    length = len(points)
    if length == 0:
        return points.new_zeros((len(counts), 3), dtype=torch.float64)
    counts = counts.clamp(0, length)
    ends = counts.cumsum(0, dtype=torch.int32).clamp(0, length)
    starts = (ends - counts).clamp(min=0).long()

    is_first = ends.new_zeros(length + 1, dtype=torch.bool).index_fill_(0, starts, True)[:-1]
    is_new = is_first | (points != points.roll(1, 0)).any(1)
    votes = is_new & points.isfinite().all(1)
    votes_before = torch.cat([ends.new_zeros(1), votes.cumsum(0, dtype=torch.int32)])
    rows = torch.arange(length, dtype=torch.int32, device=points.device)
    voting_rows = ends.new_zeros(length + 1).index_add_(0, votes_before[:-1], rows * votes)

    first = votes_before.index_select(0, starts)[:, None]
    voters = votes_before.index_select(0, ends)[:, None] - first
    chosen = first + torch.arange(_VOTERS, device=points.device) * voters // _VOTERS
    sample = points.index_select(0, voting_rows.index_select(0, chosen.flatten()))
    ordered = sample.double().view(-1, _VOTERS, 3).sort(dim=1, stable=True).values
    medians = torch.where(voters > 0, ordered[:, _VOTERS // 2], 0)
    return (medians / ORIGIN_STEP).round() * ORIGIN_STEP
