"""The definition of a grid and of a point's cell, in plain PyTorch, for the ops' references."""

from collections.abc import Sequence

import torch
from torch import Tensor

from .origins import ORIGIN_STEP


def cell_counts(sizes: Sequence[float], bounds: Sequence[float]) -> Tensor:
    """int64 `[3]`."""
    low, high = (_corners(bounds) - _origin(bounds)).float()
    ratios: Tensor = (high - low) / torch.tensor(sizes, dtype=torch.float32)
    return (ratios.double() + 0.5).floor().long()


def point_cells(
    xyz: Tensor, sizes: Sequence[float], bounds: Sequence[float], rounding: str = "floor"
) -> Tensor:
    """int64 `[..., 3]`, with -1 on every axis for a point outside the grid."""
    size, counts = torch.tensor(sizes, dtype=torch.float64), cell_counts(sizes, bounds)
    low, high = _corners(bounds) - _origin(bounds)
    end = low + counts * size
    slack = torch.finfo(torch.float32).eps * (low.abs() + high.abs() + (high - low))
    end = torch.where((end - high).abs() <= slack, high, end)

    local = xyz.detach().double() - _origin(bounds)
    below_end = local < end if xyz.dtype == torch.float64 else local.float() < end.float()
    position = (local.float() - low.float()) / size.float()
    from_start = local.float() >= low.float() if rounding == "floor" else position > -1
    inside = (from_start & below_end).all(-1, keepdim=True)
    return torch.where(inside, position.trunc().minimum(counts - 1), -1).long()


def _corners(bounds: Sequence[float]) -> Tensor:
    return torch.tensor(bounds, dtype=torch.float64).view(2, 3)


def _origin(bounds: Sequence[float]) -> Tensor:
    low, high = _corners(bounds)
    nearest_to_zero = torch.zeros_like(low).clamp(low, high)
    return ((nearest_to_zero / ORIGIN_STEP).round() * ORIGIN_STEP).float().double()
