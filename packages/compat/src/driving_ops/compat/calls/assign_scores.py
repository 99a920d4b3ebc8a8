"""PAConv's mix of each neighbour's kernels, which mmcv and DrivingSDK have in the same form."""

from functools import partial, reduce

import torch
from torch import Tensor

from ..packages import bev_pool
from .checks import require_index_dtype, require_tensors
from .precision import at_least_float32

_KERNELS_AT_ONCE = 32


def _require_shapes(scores: Tensor, points: Tensor, centres: Tensor, knn_idx: Tensor) -> None:
    if scores.ndim != 4:
        raise ValueError(f"scores must be [B, npoint, K, M], got {list(scores.shape)}")
    B, _, _, M = scores.shape
    if points.ndim != 4 or (len(points), points.shape[2]) != (B, M):
        raise ValueError(f"point_features must be [{B}, N, {M}, C], got {list(points.shape)}")
    for name, tensor, shape in [
        ("center_features", centres, points.shape),
        ("knn_idx", knn_idx, scores.shape[:3]),
    ]:
        if tensor.shape != shape:
            raise ValueError(f"{name} must be {list(shape)}, got {list(tensor.shape)}")


def assign_score_withk(
    scores: Tensor,
    point_features: Tensor,
    center_features: Tensor,
    knn_idx: Tensor,
    aggregate: str = "sum",
) -> Tensor:
    """[B, C, npoint, K]: sums over M of a score times a neighbour's features less its centre's.

    A group's centre is its first neighbour, and a neighbour outside the cloud gives zero. The
    libraries' kernels never read `aggregate`, so all three values mean the same.
    """
    if aggregate not in ("sum", "avg", "max"):
        raise ValueError(f"aggregate must be 'sum', 'avg' or 'max', got {aggregate!r}")
    features = {"point_features": point_features, "center_features": center_features}
    require_tensors(scores=scores, **features, knn_idx=knn_idx)
    require_index_dtype("knn_idx", knn_idx)
    _require_shapes(scores, point_features, center_features, knn_idx)
    (B, npoint, K, M), (_, N, _, C) = scores.shape, point_features.shape
    is_inside = (knn_idx >= 0) & (knn_idx < N)
    if knn_idx.is_cpu and (is_lost := is_inside.any(2, keepdim=True) & ~is_inside[..., :1]).any():
        lost = int(knn_idx[..., :1][is_lost][0])
        raise IndexError(f"knn_idx must start each group with a centre in [0, {N}), got {lost}")

    # BEV pooling also sums weighted rows, and stores no product. Here a neighbour is a cell.
    up_to = partial(torch.arange, device=scores.device)
    slots, weights = up_to(knn_idx.numel()).view(B, npoint, K, 1), at_least_float32(scores)[None]
    cells = slots.where(is_inside[..., None], -1)
    points, centres = at_least_float32(point_features), at_least_float32(center_features)

    def mixed(table: Tensor, neighbours: slice, kernels: Tensor) -> Tensor:
        rows = (up_to(B).view(B, 1, 1, 1) * N + knn_idx[..., neighbours, None]) * M + kernels
        rows = rows.where(is_inside[..., neighbours, None], -1)
        places, rows, targets = torch.broadcast_tensors(slots * M + kernels, rows, cells)
        ranks = places.flatten(), rows.flatten(), targets.flatten()
        return bev_pool.bev_pool_v3(weights, table[None], *ranks, (B, 1, npoint, K, C))

    # The two sums can nearly cancel. Taking a few kernels at a time keeps their rounding small.
    parts = (
        mixed(points, slice(None), kernels) - mixed(centres, slice(1), kernels)
        for kernels in up_to(M).split(_KERNELS_AT_ONCE)
    )
    return reduce(torch.add, parts).squeeze(2).to(point_features.dtype)
