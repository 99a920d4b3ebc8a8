"""`deformable_aggregation` in standard ONNX operators: one `GridSample` a level of each camera."""

import math

import torch
from torch import Tensor

from .._runtime.dtypes import sum_dtype
from ..bilinear.onnx_form import sum_over_levels


def aggregation(
    features: Tensor, shapes: Tensor, starts: Tensor, locations: Tensor, weights: Tensor
) -> Tensor:
    dtype = sum_dtype(features.dtype, locations.dtype, weights.dtype)
    locations = locations.to(dtype)
    locations = torch.where((locations > 0) & (locations < 1), locations, math.nan)
    on_each_level = locations[:, :, :, :, None].expand(*weights.shape[:5], 2)
    by_level = (*weights.shape[:3], weights.shape[3] * weights.shape[4])
    sums = sum_over_levels(
        features.to(dtype).transpose(1, 2),
        shapes.flatten(0, 1),
        starts.flatten(),
        on_each_level.reshape(*by_level, 2),
        weights.to(dtype).reshape(*by_level, weights.shape[5]),
    )
    return sums.transpose(1, 2).to(features.dtype)
