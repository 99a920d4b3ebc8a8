"""`deformable_aggregation` in standard ONNX operators: one `GridSample` a level of each camera."""

import math

import torch
from torch import Tensor

from .._runtime.dtypes import sum_dtype
from ..bilinear.onnx_form import level_of, sample_level


def aggregation(
    features: Tensor, shapes: Tensor, starts: Tensor, locations: Tensor, weights: Tensor
) -> Tensor:
    dtype = sum_dtype(features.dtype, locations.dtype, weights.dtype)
    planes, locations = features.to(dtype).transpose(1, 2), locations.to(dtype)
    is_inside = (locations > 0) & (locations < 1)
    locations = torch.where(is_inside, locations, math.nan)
    weights = weights.to(dtype).permute(3, 4, 0, 5, 1, 2)
    sums = planes.new_zeros(*planes.shape[:2], locations.shape[1])
    for places, *of_camera in zip(
        locations.unbind(3), shapes.unbind(), starts.unbind(), weights.unbind(), strict=True
    ):
        for shape, start, scales in zip(*map(torch.unbind, of_camera), strict=True):
            sums = sums + sample_level(level_of(planes, shape, start), places, scales).flatten(1, 2)
    return sums.transpose(1, 2).to(features.dtype)
