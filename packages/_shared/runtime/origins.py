"""Moves float64 geometry near zero, so that float32 kernels can resolve it.

In map coordinates, such as a northing of 5,400,000 m, float32 values are half a metre apart. Each
cloud therefore gets an origin of its own, which is subtracted in float64. Nothing here waits for a
device, and counts that do not add up index nothing out of range.
"""

import torch
from torch import Tensor

# Origins are multiples of this, so a cloud in its sensor's frame has origin 0 and is not changed.
ORIGIN_STEP = 1024.0
_SAMPLED_ROWS = 32
# From here on float64 does not resolve a metre, so such a value is no position.
_FURTHEST = 2.0**53


def recentred(cloud: Tensor, *others: Tensor) -> list[Tensor]:
    """`cloud` `[B, N, 3]` and `others` `[B, M, 3]` in float32, about the origins of `cloud`."""
    clouds = (cloud, *others)
    if torch.float64 not in [points.dtype for points in clouds]:
        return [points.float() for points in clouds]
    origins = batch_origins(cloud)
    return [(points - origins).float() for points in clouds]


def stacked_recentred(
    points: Tensor, others: Tensor, counts: Tensor, other_counts: Tensor
) -> tuple[Tensor, Tensor]:
    """`recentred` for stacked clouds: `[N, 3]` and `[M, 3]` rows, each with `[B]` counts."""
    if torch.float64 not in (points.dtype, others.dtype):
        return points.float(), others.float()
    # The extra origin is for rows that the counts leave out.
    origins = torch.nn.functional.pad(stacked_origins(points, counts), (0, 0, 0, 1))

    def moved(rows: Tensor, row_counts: Tensor) -> Tensor:
        return (rows - origins.index_select(0, _cloud_of_rows(row_counts, len(rows)))).float()

    return moved(points, counts), moved(others, other_counts)


def batch_origins(cloud: Tensor) -> Tensor:
    """The float64 origins `[B, 1, 3]` of `cloud` `[B, N, 3]`."""
    batches, length, _ = cloud.shape
    counts = cloud.new_full((batches,), length, dtype=torch.int32)
    return stacked_origins(cloud.flatten(0, 1), counts)[:, None]


def stacked_origins(points: Tensor, counts: Tensor) -> Tensor:
    """The float64 origins `[B, 3]` of clouds of `counts` `[B]` rows, stacked in `points` `[N, 3]`.

    An origin is the rounded median of a few distinct points spread over its cloud. Outliers do not
    move a median, and padding counts once at most, however much of it there is.
    """
    if len(points) == 0:
        return points.new_zeros((len(counts), 3), dtype=torch.float64)
    sample, has_points = _sample_clouds(points.detach().double(), counts)
    medians = torch.where(has_points, _median_of_distinct(sample), 0)
    return (medians / ORIGIN_STEP).round() * ORIGIN_STEP


def _cloud_ends(counts: Tensor, length: int) -> Tensor:
    """The row after each cloud's last, as int32 in `[0, length]`."""
    return counts.clamp(0, length).cumsum(0, dtype=torch.int32).clamp(0, length)


def _cloud_of_rows(counts: Tensor, length: int) -> Tensor:
    ends = _cloud_ends(counts, length)
    ending_here = ends.new_zeros(length + 1).index_add_(0, ends, torch.ones_like(ends))
    return ending_here[:-1].cumsum(0, dtype=torch.int32)


def _sample_clouds(points: Tensor, counts: Tensor) -> tuple[Tensor, Tensor]:
    """`[B, _SAMPLED_ROWS, 3]` of each cloud's candidate rows, and `[B, 1]` whether it has any.

    A candidate is a position other than zero that does not repeat the row before it.
    """
    length, device = len(points), points.device
    ends = _cloud_ends(counts, length)
    starts = torch.cat([ends.new_zeros(1), ends])[:-1]
    is_first = ends.new_zeros(length + 1, dtype=torch.bool).index_fill_(0, starts.long(), True)
    is_new = is_first[:-1] | (_largest_magnitude(points - points.roll(1, 0)) != 0)
    magnitude = _largest_magnitude(points)
    is_candidate = is_new & (magnitude > 0) & (magnitude < _FURTHEST)

    # Lists the candidates' rows without learning how many there are: the other rows add zero.
    ranks = torch.cat([ends.new_zeros(1), is_candidate.cumsum(0, dtype=torch.int32)])
    rows = torch.arange(length, dtype=torch.int32, device=device)
    candidates = ends.new_zeros(length + 1).index_add_(0, ranks[:-1], rows * is_candidate)

    first = ranks.index_select(0, starts)[:, None]
    available = (ranks.index_select(0, ends)[:, None] - first).clamp(min=0)
    # Pairs of neighbours, as even steps could land only on padding that fills every other row.
    slots = torch.arange(_SAMPLED_ROWS, device=device)
    steps = slots // 2 * available // (_SAMPLED_ROWS // 2) + slots % 2
    chosen = first + steps.minimum(available - 1).clamp(min=0)
    sample = points.index_select(0, candidates.index_select(0, chosen.flatten()))
    return sample.view(-1, _SAMPLED_ROWS, 3), available > 0


def _largest_magnitude(points: Tensor) -> Tensor:
    """Of each row of `[N, 3]`, or NaN if it has one. torch reduces so short an axis slowly."""
    x, y, z = points.abs().unbind(1)
    return x.maximum(y).maximum(z)


def _median_of_distinct(sample: Tensor) -> Tensor:
    """`[B, 3]` from `[B, S, 3]`. Of two middle values it takes the one nearer to zero."""
    x, y, z = (values[:, :, None] == values[:, None] for values in sample.unbind(2))
    is_repeat = (x & y & z).tril(-1).any(2, keepdim=True)
    ordered = sample.masked_fill(is_repeat, torch.inf).sort(dim=1, stable=True).values
    distinct = (~is_repeat).sum(1, keepdim=True).expand(-1, -1, 3)
    lower, upper = (ordered.gather(1, at)[:, 0] for at in ((distinct - 1) // 2, distinct // 2))
    return torch.where(lower.abs() <= upper.abs(), lower, upper)
