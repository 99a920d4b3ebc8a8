"""The public `pillar_scatter`."""

from typing import SupportsIndex

from torch import Tensor

from .._runtime import checks
from .._runtime.checks import Numbers
from ..arguments import is_zyx
from . import function


def pillar_scatter(
    features: Tensor,
    coors: Tensor,
    batch_size: SupportsIndex,
    output_shape: Numbers,
    layout: str = "XYZ",
) -> Tensor:
    """Lays pillar features out as a bird's-eye-view map `[batch_size, C, ny, nx]`.

    Rows in the same pillar are summed, in at least float32, and pillars with none are zero. A row
    whose batch index, x or y is outside the map is dropped and gets a zero gradient.

    Args:
        features: `[M, C]` floats.
        coors: int32 or int64 `[M, 4]`: the batch index, then the cell. Its z is ignored.
        batch_size: with `output_shape`, at most 2^31 - 1 pillars.
        output_shape: `(ny, nx)`.
        layout: `"XYZ"` or `"ZYX"`, the order of the cell's columns.
    """
    checks.tensors(features=features, coors=coors)
    is_zyx(layout)
    shape = checks.integers("output_shape", output_shape, 2)
    batches = checks.integer("batch_size", batch_size)
    return function.pillar_scatter(features, coors, batches, shape, layout)
