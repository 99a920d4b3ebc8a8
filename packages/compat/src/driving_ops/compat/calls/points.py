"""Interpolation from the three nearest points."""

from torch import Tensor

from ..packages import group_points


def three_nn(target: Tensor, source: Tensor) -> tuple[Tensor, Tensor]:
    distances, indices = group_points.three_nn(target, source)
    return distances.to(target.dtype), indices


def three_interpolate(features: Tensor, indices: Tensor, weight: Tensor) -> Tensor:
    return group_points.three_interpolate(features, indices, weight.detach())
