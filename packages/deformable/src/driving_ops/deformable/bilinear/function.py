"""What the ops of attention and aggregation share.

Both read maps at weighted points. Both have one op for the maps' gradient, which is the transposed
gather, and another for the points' gradients.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from .._runtime import checks, native
from .._runtime.dtypes import sum_dtype

Spec = tuple[str, Tensor, tuple[str | int, ...]]
# spatial_shapes, level_start_index, the locations and the weights.
Points = tuple[Tensor, Tensor, Tensor, Tensor]


def check_arguments(floats: Sequence[Spec], levels: Sequence[Spec]) -> None:
    for name, tensor, _ in floats:
        checks.feature_dtype(name, tensor)
    for name, tensor, _ in levels:
        checks.index_dtype(name, tensor)
    checks.shapes(*floats, *levels)


def check_pixels(pixels: int) -> None:
    checks.at_least("the pixels of a sample", pixels, 0)
    checks.fits_int32("the pixels of a sample", pixels)


def empty_point_grads(points: Points) -> tuple[Tensor, Tensor]:
    _, _, locations, weights = points
    return locations.new_empty(locations.shape), weights.new_empty(weights.shape)


def _for_cpu(features: Sequence[Tensor], points: Points) -> list[Tensor]:
    """Contiguous arguments, with the points in the dtype of the sums, and heads merged.

    Half features stay as they are, unless float64 points call for float64 throughout.
    """
    shapes, starts, locations, weights = points
    dtype = sum_dtype(features[0].dtype, locations.dtype, weights.dtype)
    if dtype == torch.float64:
        features = [tensor.double() for tensor in features]
    merged = [tensor.flatten(2) for tensor in features]
    given = (*merged, shapes, starts, locations.to(dtype), weights.to(dtype))
    return [tensor.contiguous() for tensor in given]


def gather_on_cpu(
    kernel: str, result: Tensor, maps: Tensor, points: Points, *flags: bool
) -> Tensor:
    given = _for_cpu([maps], points)
    sums = _in_dtype(result, given[0].dtype)
    native.call(kernel, *given, *flags, sums)
    return sums.to(result.dtype)


def spread_on_cpu(
    kernel: str, result: Tensor, grad: Tensor, points: Points, *flags: bool
) -> Tensor:
    given = _for_cpu([grad], points)
    sums = _in_dtype(result, given[-1].dtype)
    native.call(kernel, *given, *flags, sums.flatten(2))
    return sums.to(result.dtype)


def point_grads_on_cpu(
    kernel: str, grad: Tensor, maps: Tensor, points: Points, *flags: bool
) -> tuple[Tensor, Tensor]:
    given = _for_cpu([grad, maps], points)
    of_locations, of_weights = map(torch.empty_like, given[-2:])
    native.call(kernel, *given, *flags, of_locations, of_weights)
    return of_locations.to(points[2].dtype), of_weights.to(points[3].dtype)


def _in_dtype(result: Tensor, dtype: torch.dtype) -> Tensor:
    return result if result.dtype == dtype else torch.empty_like(result, dtype=dtype)
